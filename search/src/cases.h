#pragma once
// At which sizes, and how closely, a task's candidates are compared with its reference.
#include <vector>

#include "hone/runner/messages.h"
#include "hone/search/task.h"

namespace hone {

/// One that is timed, and then one for each of the task's `checked_sizes`.
std::vector<RunnerCase> make_cases(const TuningTask& task);

/// Modest ones among the task's sizes: what probes look for shows at any.
Sizes probe_sizes(const TuningTask& task);

/// The operands that random ones near 1 never are: zeros, small whole numbers, an outlier, a NaN.
std::vector<RunnerCase> make_probes(const TuningTask& task);

/// What the least precise float type in `workload` calls for.
Tolerance tolerance_for(const Workload& workload);

}  // namespace hone
