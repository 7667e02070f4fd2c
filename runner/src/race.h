#pragma once
#include <functional>
#include <vector>

#include "hone/runner/messages.h"

namespace hone {

/// Takes one more sample of a program's time, in seconds.
using Sampler = std::function<double()>;

/// Samples the control and the candidate in turn until their order is clear or the effort is spent.
/// `control` may be empty. `check_seconds`, the time of the candidate's checked run, guards against
/// dropping it for one disturbed sample.
Measurement race(const Sampler& candidate, const Sampler& control, double check_seconds,
                 Effort effort);

/// The geometric mean of the races of several cases.
Measurement combine(const std::vector<Measurement>& races);

}  // namespace hone
