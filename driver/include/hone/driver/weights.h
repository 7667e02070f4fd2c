#pragma once

#include "hone/driver/job.h"

namespace hone {

/// Computes everything that the job's kernels read but no input affects, in the layouts that their
/// best recorded schedules chose. Each constant is asked for once, when it is first needed, and
/// freed after its last use. Each result is handed over once, as soon as it is ready, and in the
/// order of the weights file. So the model never has to fit in memory.
///
/// Keys do not depend on weights' values, so retrained weights need no tuning.
/// Throws `Error` if `get` gives the wrong type or shape.
void prepare_weights(const Job& job, const GetWeight& get, const SetWeight& set);

}  // namespace hone
