#pragma once
#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "hone/core/printable.h"
#include "hone/schedule.h"
#include "hone/target.h"

namespace hone {

enum class RecordStatus : uint8_t { Ok, Wrong, Crashed, TimedOut, DidNotBuild };

/// "ok", "wrong", "crashed", "timed_out" or "did_not_build".
std::string_view to_string(RecordStatus status);
template <>
inline constexpr bool printable<RecordStatus> = true;

/// One measurement of one schedule. A ratio is this schedule's time over the other's, taken in
/// alternation, so less is better. A time or ratio that was not measured is 0.
struct Record {
  std::string key;
  std::string target;  // a `Target::name`
  std::vector<std::string> features;
  int threads = 1;
  /// The GPU's own name. Empty for a CPU, and where an earlier Hone wrote the record.
  std::string device;

  std::string trace;  // as JSON, for `parse_trace`
  std::string hash;   // `Trace::hash`

  RecordStatus status = RecordStatus::Ok;
  std::string detail;  // what went wrong

  double seconds = 0;
  int64_t runs = 0;
  std::vector<int64_t> sizes;  // the values of the workload's symbols

  /// The hash of the schedule that it was timed in alternation with, if any. Stored as "rival".
  std::string control;
  double control_ratio = 0;

  /// The hash of the schedule that all of this key's and target's ratios refer to. The baseline's
  /// own record names itself here. Stored as "anchor".
  std::string baseline;
  double baseline_ratio = 0;
  /// Whether the control was the baseline. If not, `baseline_ratio` is only an estimate: the
  /// product of `control_ratio` and the control's own ratio.
  bool confirmed = false;
  /// What the cost model expected `baseline_ratio` to be, before the schedule was first measured.
  double predicted_ratio = 0;

  // `DatabaseWriter` fills in those of these that are empty.
  std::string machine;
  std::string date;     // UTC, as 2026-01-31T23:59:59Z
  std::string version;  // Hone's

  [[nodiscard]] bool is_for(const Target& other) const {
    return target == other.name && threads == other.threads;
  }
  [[nodiscard]] bool is_ok() const { return status == RecordStatus::Ok; }
  [[nodiscard]] bool is_baseline() const { return hash == baseline; }
  [[nodiscard]] bool is_confirmed() const { return confirmed || is_baseline(); }
  [[nodiscard]] std::string day() const { return date.substr(0, date.find('T')); }
  auto operator<=>(const Record&) const = default;
};

/// A total order, by date first.
inline bool is_older(const Record& a, const Record& b) {
  return a.date != b.date ? a.date < b.date : a < b;
}

/// A record with its key, target, features, threads, trace, hash and date filled in.
Record make_record(const std::string& key, const Target& target, const Trace& trace);

/// How many times faster a model is than its untuned self: the median of a race's rounds, and their
/// 10th and 90th percentiles.
struct Speedup {
  double median = 1;
  double low = 1;
  double high = 1;

  auto operator<=>(const Speedup&) const = default;
};

/// The outcome of a race of a whole model. They are ordered by date first.
struct ModelRace {
  std::string date;
  /// It follows from the keys of the calls in the model's default plan.
  std::string key;
  std::string target;
  int threads = 1;
  /// The schedules that made this model slower, each as "KEY/HASH".
  std::vector<std::string> withheld;
  /// A digest of the schedules that it had without those.
  std::string schedules;
  Speedup speedup;

  auto operator<=>(const ModelRace&) const = default;
};

/// The plan that a search chose for a model. The greatest is the one in force.
struct PlanRecord {
  /// One more than that of the record that the search started from.
  int64_t revision = 0;
  std::string date;
  /// As in `ModelRace`.
  std::string key;
  std::string target;
  int threads = 1;
  /// The names of the alternatives that it takes, and of all that have been raced.
  std::set<std::string> decisions, tried;
  /// The values of the model's symbols in each run that it was tuned for.
  std::vector<std::vector<int64_t>> sizes;
  /// A digest of the keys of its calls, which shows whether the decisions still lead there.
  std::string calls;

  auto operator<=>(const PlanRecord&) const = default;
};

/// The workload that has a key.
struct WorkloadEntry {
  std::string key;
  std::string name;  // for people
  std::string text;  // `Workload::text`

  auto operator<=>(const WorkloadEntry&) const = default;
};

}  // namespace hone
