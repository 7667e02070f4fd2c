#pragma once
#include "hone/driver/job.h"
#include "hone/search/tuner.h"

namespace hone {

/// Searches for fast schedules of the job's tasks on a runner of its own, and records them in the
/// job's database. The job supplies `options`' target, stop flag and notices.
/// Throws `Error` before anything is measured if the runner cannot execute the target, or if the
/// database cannot be written.
TuningSummary tune(const Job& job, TuningOptions options);

}  // namespace hone
