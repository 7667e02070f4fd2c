#pragma once
// Tuning many models, for many targets, within one budget.
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "hone/driver/tune.h"

namespace hone {

struct NightlyOptions {
  /// For everything, but default schedules are recorded however long that takes.
  std::chrono::duration<double> time = std::chrono::hours(8);
  uint64_t seed = 0;
  Shard shard;
  /// Each target is tuned on those that can execute it.
  RunnerAccess runners;
  const std::atomic<bool>* stop = nullptr;
  /// Called once every job has been opened, before anything is measured. If it throws, so does the
  /// night.
  std::function<void()> on_opened = [] {};
  /// Called as each run over one target's tasks begins. It may set their `on_progress`.
  std::function<void(const Target&, TuningOptions&)> on_run = [](const Target&, TuningOptions&) {};
};

/// What became of one job.
struct JobOutcome {
  /// None if the job could not be opened.
  std::optional<Target> target;
  /// Those of its tasks that belong to the shard, with its own `uses`.
  std::vector<TaskFigures> tasks;
  /// Why it, or one of its tasks, could not be tuned.
  std::string error;
  /// None if the whole model was not raced.
  std::optional<Speedup> speedup;
};

struct Night {
  /// In the order of the jobs.
  std::vector<JobOutcome> jobs;
  /// A task that several jobs share is tuned, and counted here, once.
  int64_t tasks = 0;
  int64_t trials = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  double seconds = 0;
  bool interrupted = false;
};

/// Each of `jobs` is called at the start, and again to search its plan and to race its model. It
/// may throw, and no job's failure stops the others.
Night tune_nightly(const std::vector<std::function<Job()>>& jobs, const NightlyOptions& options);

}  // namespace hone
