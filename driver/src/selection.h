#pragma once
// Which schedule each task is compiled with.
#include <set>
#include <vector>

#include "hone/database/database.h"
#include "hone/driver/job.h"
#include "hone/schedule/lower.h"

namespace hone {

struct Selection {
  Trace trace;
  Kernel kernel;
  /// The target of the records that it came from, or none for a default schedule.
  std::optional<Target> recorded_for;
  /// How many candidates those records hold.
  int64_t trials = 0;
  /// The GPU that they name, if any.
  std::string device;
};

/// The records of `tasks` and of `keys`, with a notice if some lines were unreadable.
Database load_records(const JobOptions& options, const std::vector<TuningTask>& tasks,
                      std::set<std::string> keys = {});

/// For each of the job's tasks: its best recorded schedule that still replays; else that of
/// another device, of the nearest thread count, or of a compatible target; else its default. Every
/// fallback gives a notice. With `strict`, all but the first kind are one `Error` that names the
/// tasks and their nearest records; but another device is none unless the job names its own.
std::vector<Selection> select_schedules(const Job& job, bool strict);
std::vector<Selection> select_schedules(const Job& job, const Database& database, bool strict);

/// The first of the leaders for `target` that still replays, with a notice if one does not.
std::optional<Selection> best_recorded(const Workload& workload, std::span<const Record> records,
                                       const Target& target,
                                       const std::function<void(const std::string&)>& on_notice);

/// What stands in for a task's own records, given `Selection::recorded_for`.
std::string describe_fallback(const Job& job, const std::optional<Target>& recorded);

}  // namespace hone
