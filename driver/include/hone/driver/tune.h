#pragma once

#include "hone/driver/job.h"
#include "hone/runner/pool.h"
#include "hone/search/tuner.h"

namespace hone {

/// One of several parts into which processes divide tasks, by key alone.
struct Shard {
  int index = 0;
  int count = 1;

  [[nodiscard]] bool has(const std::string& key) const;
};

/// `options`, with the default time if they have no budget.
TuningOptions with_a_budget(TuningOptions options);

/// Searches for fast schedules of the job's tasks, and records them in the job's database. With no
/// `runners.endpoints`, it starts a runner of its own. Throws `Error` before anything is measured
/// if a runner cannot execute the target, or if the database cannot be written. With no
/// budget, it ends after the default time, or sooner if no gain is in sight.
TuningSummary tune(const Job& job, const TuningOptions& options, const RunnerAccess& runners = {},
                   Shard shard = {});

/// The same, with a search of the job's plan, which it then has. That takes a part of the time, and
/// is left out for a shard, and where only trials are counted.
TuningSummary tune_with_plan(Job& job, const TuningOptions& options,
                             const RunnerAccess& runners = {}, Shard shard = {});

}  // namespace hone
