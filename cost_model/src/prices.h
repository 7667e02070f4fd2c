#pragma once
#include <span>
#include <vector>

#include "hone/cost_model.h"

namespace hone {

/// What each event costs, in cycles.
using Prices = Tally<Event>;

/// Prices that suit a typical core. Most are below the event's latency, since events overlap.
Prices prior_prices();

/// The analytic estimate, in cycles. It is always positive.
double estimate(const Features& features, const Prices& prices);

/// How far each observation is from the estimate, and how much that matters.
struct Residuals {
  /// The logarithm of time over estimate, less its task's mean, which is only the task's unit.
  std::vector<float> errors;
  /// The search must tell fast candidates apart, and need only know slow ones for slow.
  std::vector<float> weights;
};
Residuals residuals(std::span<const Observation> observations, const Prices& prices);

/// The non-negative prices that best explain the ratios of times within each task, drawn towards
/// the priors where the observations say little.
Prices fit_prices(std::span<const Observation> observations);

}  // namespace hone
