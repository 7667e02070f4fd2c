#pragma once
// Which schedules each task is compiled with.
#include <set>
#include <vector>

#include "hone/database/database.h"
#include "hone/database/lookup.h"
#include "hone/driver/job.h"
#include "hone/lower/bands.h"

namespace hone {

/// One schedule of a task.
struct Choice {
  Trace trace;
  LoweredKernel kernel;
  /// The records that it was the best of, or none for a default schedule.
  std::optional<RecordGroup> source;
  /// That of the trace as it was recorded, before the plan changed how threads share it.
  std::string hash;
};

Choice choice_of(const Workload& workload, Trace trace);

struct Selection {
  /// They all differ. Those from records come first, and have one target and device.
  std::vector<Choice> schedules;
  std::vector<Band> bands;
  /// What `schedules` make together.
  BandedKernel kernel;
  /// The candidates on record that they were chosen from.
  int64_t trials = 0;

  /// The one that stands for the task: that of its most typical sizes, among any from records.
  [[nodiscard]] const Choice& main() const { return schedules.front(); }
  [[nodiscard]] bool was_tuned_for(const Target& target) const {
    return main().source && main().source->target == target;
  }
  /// Returns the schedule's position, which may be that of an equal one.
  size_t add(Choice choice);
};

/// The records of `tasks` and of `keys`, with a notice if some lines were unreadable.
Database load_records(const JobOptions& options, const std::vector<TuningTask>& tasks,
                      std::set<std::string> keys = {});

/// Those of the job's tasks, and its model's races.
Database load_records(const Job& job);

/// For each of the plan's tasks: the best records that `look_up` offers and that still replay, for
/// the sizes near theirs; and defaults for all other sizes. A notice tells of each of the job's
/// tasks that has no record for its target. With `strict`, those are one `Error` instead, which
/// names them and their nearest records; but another device's records are accepted unless the job
/// names its device.
std::vector<Selection> select_schedules(const Job& job, bool strict);
std::vector<Selection> select_schedules(const Job& job, const Database& database, bool strict);

/// The same with no notice, and with the schedules in `withheld` passed over in place of those that
/// the model's last race withheld.
std::vector<Selection> select_without(const Job& job, const Database& database,
                                      const std::vector<std::string>& withheld);
/// The same with every recorded schedule passed over.
std::vector<Selection> select_defaults(const Job& job, const Database& database);
/// How `ModelRace::withheld` names a schedule.
std::string schedule_id(const Workload& workload, const Choice& choice);
/// For `ModelRace::schedules`.
std::string digest_of(const Job& job, const std::vector<Selection>& selections);
/// That of the model's last race, if it had these schedules.
std::optional<Speedup> recorded_speedup(const Job& job, const Database& database,
                                        const std::vector<Selection>& selections);

/// The best of `group` that still replays, with a notice if a better one does not.
std::optional<Choice> best_that_replays(const Workload& workload, const RecordGroup& group,
                                        const Target& target,
                                        const std::function<void(const std::string&)>& on_notice);

/// What `selection` uses in place of records for the job's own target.
std::string describe_fallback(const Job& job, const Selection& selection);

}  // namespace hone
