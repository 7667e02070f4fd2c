#pragma once
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hone/cost_model/features.h"

namespace hone {

/// Whether `value` is positive and finite, as every real time or ratio of times is.
bool is_time(double value);

/// A measured candidate. Times are comparable only within a task, so any unit will do for each.
struct Observation {
  size_t task = 0;
  Features features;
  double time = 0;
};

/// Ranks candidates before they are measured. One model serves all the tasks of a run.
class CostModel {
 public:
  virtual ~CostModel() = default;

  /// Adds to what it knows. It is called after every few measurements, so it must pace its
  /// training.
  virtual void learn(std::span<const Observation> observations) = 0;
  /// A number for each candidate of one task, in proportion to its expected time.
  [[nodiscard]] virtual std::vector<double> predict(std::span<const Features> candidates) = 0;
};

/// A price in cycles for each event, refitted to the observations.
std::unique_ptr<CostModel> make_analytic_model();

/// The analytic model, corrected by gradient-boosted trees once there is enough to train them on.
std::unique_ptr<CostModel> make_boosted_model();

/// Shields `model` from times that are not positive and finite, and the search from `model`. Once
/// it throws or predicts nonsense, `on_failure` is told why, and all candidates rank the same.
std::unique_ptr<CostModel> guarded(std::unique_ptr<CostModel> model,
                                   std::function<void(const std::string&)> on_failure);

}  // namespace hone
