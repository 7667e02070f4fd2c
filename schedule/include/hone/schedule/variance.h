#pragma once
// What a space needs to know of the `OnePassVariance` primitive.
#include "hone/schedule/state.h"

namespace hone {

/// A sum of squared deviations, and the sum of the same elements that gives their mean.
///   total[i] = sum(k) x[i, k];   t[i] = sum(k) (x[i, k] - total[i] / n) ^ 2
struct Variance {
  Expr element, mean;  // in the axes of `t`
  Tensor total;
};

std::optional<Variance> match_variance(const ScheduleState& state, const Stage& stage);

}  // namespace hone
