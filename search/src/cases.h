#pragma once
// At which sizes, and how closely, a task's candidates are compared with its reference.
#include <vector>

#include "hone/runner/messages.h"
#include "hone/search/task.h"

namespace hone {

/// One case if `task` has no symbols. Otherwise it is timed at up to three sizes across its ranges,
/// and also checked at 1, at primes and at the lower bounds.
std::vector<RunnerCase> make_cases(const TuningTask& task);

/// The typical sizes, or smaller ones: what probes look for shows at any.
Sizes probe_sizes(const TuningTask& task);

/// The operands that random ones near 1 never are: zeros, small whole numbers, an outlier, a NaN.
std::vector<RunnerCase> make_probes(const TuningTask& task);

/// The geometric mean over the timed cases, which is how the runner combines their times.
double timed_flops(const TuningTask& task);

/// What the least precise float type in `workload` calls for.
Tolerance tolerance_for(const Workload& workload);

}  // namespace hone
