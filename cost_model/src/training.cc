#include "hone/cost_model/training.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "trees.h"

asm(".pushsection .rodata\n"
    "hone_trees_begin: .incbin \"" HONE_TRAINED_TREES
    "\"\n"
    "hone_trees_end:\n"
    "/* " HONE_TREES_HASH
    " */\n"
    ".popsection");
// NOLINTNEXTLINE(modernize-avoid-c-arrays): only the assembler knows their size
extern "C" __attribute__((visibility("hidden"))) const char hone_trees_begin[], hone_trees_end[];

namespace hone {
namespace {

std::shared_ptr<const Trees> own_trees() {
  // Never freed: at exit, XGBoost's own state is gone first.
  static const auto* trees = new std::shared_ptr(std::make_shared<const Trees>(
      std::string_view(hone_trees_begin, hone_trees_end - hone_trees_begin)));
  return *trees;
}

class CorrectedModel final : public CostModel {
 public:
  CorrectedModel(std::unique_ptr<CostModel> model, std::shared_ptr<const Trees> trees)
      : model_(std::move(model)), trees_(std::move(trees)) {}

  void learn(std::span<const Observation> observations) override {
    std::vector<Features> features;
    std::ranges::transform(observations, std::back_inserter(features), &Observation::features);
    const std::vector<double> known = factors(features);
    std::vector<Observation> rest(observations.begin(), observations.end());
    for (size_t i = 0; i < rest.size(); ++i) rest[i].time /= known[i];
    model_->learn(rest);
  }

  std::vector<double> predict(std::span<const Features> candidates) override {
    std::vector<double> times = model_->predict(candidates);
    std::ranges::transform(times, factors(candidates), times.begin(), std::multiplies{});
    return times;
  }

 private:
  [[nodiscard]] std::vector<double> factors(std::span<const Features> candidates) const {
    const Prices prices = prior_prices();
    FeatureRows inputs;
    for (const Features& features : candidates) inputs.append(features, prices);
    std::vector<double> all;
    for (const float correction : trees_->predict(inputs)) {
      const bool is_for_gpu = candidates[all.size()].events[Event::GpuLaunch] > 0;
      all.push_back(is_for_gpu ? 1 : std::exp(correction));
    }
    return all;
  }

  std::unique_ptr<CostModel> model_;
  std::shared_ptr<const Trees> trees_;
};

/// The search compares good candidates, and need only know the others for worse. So one that is a
/// fifth slower than the good ones counts half.
std::vector<float> ranking_weights(std::span<const Observation> observations) {
  std::map<size_t, std::vector<double>> times;
  for (const Observation& seen : observations) times[seen.task].push_back(seen.time);
  for (auto& [task, own] : times) std::ranges::sort(own);
  std::vector<float> weights;
  for (const Observation& seen : observations) {
    const std::vector<double>& own = times.at(seen.task);
    const double nearness = std::min(1.0, own[own.size() / 5] / seen.time);
    weights.push_back(static_cast<float>(std::max(0.03, std::pow(nearness, 4))));
  }
  return weights;
}

}  // namespace

// A task's times have no unit, so each pass finds the one that suits the last pass's trees best.
// That minimises the errors of the ratios between all pairs of a task's candidates.
std::string train_correction(std::span<const Observation> observations) {
  constexpr int passes = 3;
  constexpr TreeSettings settings{
      .count = 200, .depth = 6, .learning_rate = 0.06, .least_weight = 4, .bins = 128};
  const Prices prices = prior_prices();
  FeatureRows inputs;
  std::vector<double> errors;
  for (const Observation& seen : observations) {
    inputs.append(seen.features, prices);
    errors.push_back(std::log(seen.time / estimate(seen.features, prices)));
  }
  const std::vector<float> weights = ranking_weights(observations);
  std::vector<float> predicted(errors.size());
  std::optional<Trees> trees;
  for (int pass = 0; pass < passes; ++pass) {
    std::map<size_t, std::pair<double, double>> units;
    for (size_t i = 0; i < errors.size(); ++i) {
      auto& [sum, weight] = units[observations[i].task];
      sum += weights[i] * (errors[i] - predicted[i]);
      weight += weights[i];
    }
    std::vector<float> labels;
    for (size_t i = 0; i < errors.size(); ++i) {
      const auto [sum, weight] = units.at(observations[i].task);
      labels.push_back(static_cast<float>(errors[i] - sum / weight));
    }
    predicted = trees.emplace(inputs, labels, weights, settings).predict(inputs);
  }
  return trees.value().save();
}

std::unique_ptr<CostModel> corrected(std::unique_ptr<CostModel> model,
                                     const std::optional<std::string>& trees) {
  return std::make_unique<CorrectedModel>(
      std::move(model), trees ? std::make_shared<const Trees>(*trees) : own_trees());
}

}  // namespace hone
