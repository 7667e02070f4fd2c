#pragma once
#include <chrono>

#include "hone/driver/job.h"
#include "hone/runner/pool.h"

namespace hone {

/// Races the alternatives of the job's plan within the whole model, records those that win, and
/// returns the job with them. It does nothing if `time` is too short to compile the model a few
/// times, or if the model cannot be timed here: on `runners`, for one. Throws `Halt`.
Job search_plan(const Job& job, std::chrono::duration<double> time,
                const RunnerAccess& runners = {});

}  // namespace hone
