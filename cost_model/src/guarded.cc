#include "hone/cost_model/guarded.h"

#include <algorithm>
#include <cmath>

#include "hone/core/fail.h"

namespace hone {
namespace {

class GuardedModel final : public CostModel {
 public:
  GuardedModel(std::unique_ptr<CostModel> model, std::function<void(const std::string&)> on_failure)
      : model_(std::move(model)), on_failure_(std::move(on_failure)) {}

  void learn(std::span<const Observation> observations) override {
    std::vector<Observation> valid;
    std::ranges::copy_if(observations, std::back_inserter(valid), is_time, &Observation::time);
    attempt([&] { model_->learn(valid); });
  }

  std::vector<double> predict(std::span<const Features> candidates) override {
    std::vector<double> times;
    attempt([&] {
      times = model_->predict(candidates);
      if (times.size() != candidates.size()) {
        fail("it gave {} predictions for {} candidates", times.size(), candidates.size());
      }
      if (!std::ranges::all_of(times, is_time))
        fail("it predicted a time that is not positive and finite");
    });
    if (!model_) times.assign(candidates.size(), 1);
    return times;
  }

 private:
  void attempt(const std::function<void()>& action) {
    if (!model_) return;
    try {
      action();
    } catch (const std::exception& error) {
      model_.reset();
      on_failure_(error.what());
    }
  }

  std::unique_ptr<CostModel> model_;
  std::function<void(const std::string&)> on_failure_;
};

}  // namespace

bool is_time(double value) { return std::isfinite(value) && value > 0; }

std::unique_ptr<CostModel> guarded(std::unique_ptr<CostModel> model,
                                   std::function<void(const std::string&)> on_failure) {
  return std::make_unique<GuardedModel>(std::move(model), std::move(on_failure));
}

}  // namespace hone
