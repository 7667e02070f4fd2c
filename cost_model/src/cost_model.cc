#include "hone/cost_model.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "hone/cost_model/training.h"
#include "prices.h"
#include "trees.h"

namespace hone {
namespace {

/// The latest observations, and whether enough are new to be worth training on.
class History {
 public:
  /// Training takes time in proportion to the whole. Waiting until a fixed share of it is new keeps
  /// the cost of each observation constant, and small beside that of building a candidate.
  [[nodiscard]] bool add(std::span<const Observation> observations) {
    constexpr size_t capacity = 4000;
    all_.insert(all_.end(), observations.begin(), observations.end());
    if (all_.size() > capacity) all_.erase(all_.begin(), all_.end() - capacity);
    unused_ += observations.size();
    if (unused_ < 8 + all_.size() / 24) return false;
    unused_ = 0;
    return true;
  }
  [[nodiscard]] std::span<const Observation> all() const { return all_; }

 private:
  std::vector<Observation> all_;
  size_t unused_ = 0;
};

class AnalyticModel final : public CostModel {
 public:
  void learn(std::span<const Observation> observations) override {
    if (history_.add(observations)) prices_ = fit_prices(history_.all());
  }

  std::vector<double> predict(std::span<const Features> candidates) override {
    std::vector<double> times;
    for (const Features& features : candidates) times.push_back(estimate(features, prices_));
    return times;
  }

 private:
  History history_;
  Prices prices_ = prior_prices();
};

/// The trees learn the logarithm of the factor by which the analytic estimate is off.
class BoostedModel final : public CostModel {
 public:
  void learn(std::span<const Observation> observations) override {
    constexpr size_t enough_for_trees = 24;
    if (!history_.add(observations)) return;
    prices_ = fit_prices(history_.all());
    if (history_.all().size() < enough_for_trees) return;
    FeatureRows inputs;
    for (const Observation& seen : history_.all()) inputs.append(seen.features, prices_);
    const Residuals residual = residuals(history_.all(), prices_);
    trees_.emplace(
        inputs, residual.errors, residual.weights,
        TreeSettings{
            .count = 48, .depth = 5, .learning_rate = 0.15, .least_weight = 1.5, .bins = 32});
  }

  std::vector<double> predict(std::span<const Features> candidates) override {
    std::vector<double> times;
    FeatureRows inputs;
    for (const Features& features : candidates) {
      times.push_back(estimate(features, prices_));
      inputs.append(features, prices_);
    }
    if (!trees_) return times;
    const std::vector<float> corrections = trees_->predict(inputs);
    for (size_t i = 0; i < times.size(); ++i) times[i] *= std::exp(corrections[i]);
    return times;
  }

 private:
  History history_;
  Prices prices_ = prior_prices();
  std::optional<Trees> trees_;
};

}  // namespace

std::unique_ptr<CostModel> make_analytic_model() { return std::make_unique<AnalyticModel>(); }

std::unique_ptr<CostModel> make_trained_model() { return corrected(make_analytic_model()); }

std::unique_ptr<CostModel> make_boosted_model() {
  return corrected(std::make_unique<BoostedModel>());
}

}  // namespace hone
