#pragma once
#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "hone/database/database.h"
#include "hone/database/writer.h"
#include "hone/search.h"
#include "hone/search/measurer.h"
#include "hone/search/task.h"

namespace hone {

/// The user's options for a run, and what the driver adds to them. With neither budget, the run
/// lasts until every space is exhausted.
struct TuningSetup : TuningOptions {
  Target target;
  /// The name of the runners' GPU, if the target is one.
  std::string device;
  /// Each is raced once on every task that it takes, outside the budgets.
  std::vector<Backend> backends;
  /// Once it is true, tuning ends within about a second, with everything measured recorded.
  const std::atomic<bool>* stop = nullptr;
  /// Called with a sentence that the user must see, such as that a candidate was wrong.
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  /// Whether a task that cannot be tuned is given up, rather than ending the run.
  bool keep_going = false;
  /// Whether the best schedules of earlier runs are timed afresh, outside the budgets.
  bool retime_best = true;
  /// Whether the search ends before its budget does, once no gain is in sight.
  bool ends_without_gain = false;
};

/// Checks, times and records each task's default schedule, unless `database` has it; then searches
/// for faster ones, starting from the database's best. Tasks must differ in key or in sizes.
/// Throws `Error` if a default schedule is wrong or fails.
TuningSummary tune_tasks(const std::vector<TuningTask>& tasks, const TuningSetup& options,
                         const Database& database, DatabaseWriter& writer, Measurer& measurer);

}  // namespace hone
