#pragma once
// Which schedule each task is compiled with.
#include <set>
#include <vector>

#include "hone/database/database.h"
#include "hone/database/lookup.h"
#include "hone/driver/job.h"
#include "hone/lower/lower.h"

namespace hone {

struct Selection {
  Trace trace;
  LoweredKernel kernel;
  /// The records that it was the best of, or none for a default schedule.
  std::optional<RecordGroup> source;

  [[nodiscard]] bool was_tuned_for(const Target& target) const {
    return source && source->target == target;
  }
};

/// The records of `tasks` and of `keys`, with a notice if some lines were unreadable.
Database load_records(const JobOptions& options, const std::vector<TuningTask>& tasks,
                      std::set<std::string> keys = {});

/// For each of the job's tasks, the first schedule that `look_up` offers which still replays and
/// suits the task's sizes; or else its default. A notice tells of each fallback. With `strict`,
/// fallbacks are one `Error` instead, which names the tasks and their nearest records; but another
/// device's records are accepted unless the job names its device.
std::vector<Selection> select_schedules(const Job& job, bool strict);
std::vector<Selection> select_schedules(const Job& job, const Database& database, bool strict);

/// The best of `group` that still replays, with a notice if a better one does not. `sizes` are the
/// typical ones.
std::optional<Selection> best_that_replays(
    const Workload& workload, const Sizes& sizes, const RecordGroup& group,
    const std::function<void(const std::string&)>& on_notice);

/// What `selection` uses in place of records for the job's own target.
std::string describe_fallback(const Job& job, const Selection& selection);

}  // namespace hone
