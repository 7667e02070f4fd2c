#pragma once
#include <chrono>

#include "hone/driver/job.h"
#include "hone/runner/pool.h"

namespace hone {

/// Which kernels there are is decided before they are tuned, and how threads share them after.
enum class PlanAspect : uint8_t { Kernels, Threads };

/// Not if `time` is too short to compile the model a few times, or if it is timed on `runners`.
bool can_search_plan(const Job& job, PlanAspect aspect, std::chrono::duration<double> time,
                     const RunnerAccess& runners);

/// If it can, races the alternatives of the job's plan within the whole model, and records those
/// that win. Returns the job with them. Throws `Halt`.
Job search_plan(const Job& job, PlanAspect aspect, std::chrono::duration<double> time,
                const RunnerAccess& runners = {});

}  // namespace hone
