#pragma once
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/ranking.h"
#include "hone/search/tuner.h"

namespace hone {

/// A schedule that ran correctly, and its time over the baseline's.
struct TimedSchedule {
  Trace trace;
  std::string hash;
  double ratio = 1;
};

/// A stored schedule, unless this version of Hone cannot replay it.
std::optional<TimedSchedule> replayable(const Workload& workload, const RankedSchedule& stored);

/// What a race found out about one schedule, ready to be recorded.
struct Outcome {
  Record record;
  Trace trace;
  /// The failures after which the race was run again.
  std::vector<Record> earlier_failures;
  /// What the baseline would have taken at that moment, or 0.
  double baseline_seconds = 0;
  /// As in `Measurement`, on a CPU.
  double waiting = 0;
};

/// One task's records: it writes each new one to the database, and knows what they add up to. Its
/// best schedule is always the one that compilation would take from them.
class TaskRecords {
 public:
  /// Keeps `figures` up to date. All the arguments must outlive it.
  TaskRecords(const TuningTask& task, const TuningSetup& options, DatabaseWriter& writer,
              TaskFigures& figures)
      : task_(task), options_(options), writer_(writer), figures_(figures) {}

  /// Takes in the records of earlier runs. Returns about `limit` of their schedules for the cost
  /// model to learn from, best first; or none if they have no baseline that still replays.
  std::vector<TimedSchedule> resume(std::span<const Record> records, size_t limit);

  /// Records `outcome`, and returns its record. The first schedule of all becomes the baseline.
  /// Throws `Halt` if the database cannot be written.
  Record add(const Outcome& outcome);

  [[nodiscard]] bool has_baseline() const { return !baseline_.hash.empty(); }
  [[nodiscard]] const TimedSchedule& baseline() const { return baseline_; }
  [[nodiscard]] const TimedSchedule& best() const { return fastest_.front(); }
  /// The best, then the few fastest others, confirmed or not.
  [[nodiscard]] const std::vector<TimedSchedule>& fastest() const { return fastest_; }
  /// The records that decide which is the best: the confirmed ones of schedules that are not
  /// barred.
  [[nodiscard]] const std::vector<Record>& confirmed() const { return confirmed_; }

  [[nodiscard]] bool is_barred(const std::string& hash) const { return barred_.contains(hash); }
  /// Lets a barred schedule compete again, if its latest runs allow that. Returns whether they do.
  bool try_to_unbar(const std::string& hash);

 private:
  void add_success(const Outcome& outcome);
  void add_failure(const Record& failure, bool failed_twice);
  void write(const Record& record);
  /// Copies a schedule's confirmed records from `all_` to `confirmed_`.
  void count_confirmed(const std::string& hash);
  void update_best();

  const TuningTask& task_;
  const TuningSetup& options_;
  DatabaseWriter& writer_;
  TaskFigures& figures_;

  /// Of this run and of earlier ones.
  std::vector<Record> all_;
  std::vector<Record> confirmed_;
  std::set<std::string> barred_;  // hashes
  TimedSchedule baseline_;
  std::vector<TimedSchedule> fastest_;
};

}  // namespace hone
