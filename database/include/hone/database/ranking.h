#pragma once
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/record.h"
#include "hone/ir/sizes.h"

namespace hone {

/// A schedule's ratio is the median over this many of the latest days on which it was timed.
inline constexpr size_t deciding_days = 5;

/// A schedule is barred while it crashed or timed out in this many of its latest `deciding_runs`.
/// One such failure may be the machine's fault.
inline constexpr int barring_failures = 2;
inline constexpr int deciding_runs = 4;

inline bool crashed_or_timed_out(const Record& record) {
  return record.status == RecordStatus::Crashed || record.status == RecordStatus::TimedOut;
}

/// The hashes of the schedules that must not be compiled for `target`: those ever recorded wrong,
/// on any target, and those other than baselines that keep crashing or timing out on this one.
std::set<std::string> barred_schedules(std::span<const Record> records, const Target& target);

/// A schedule that may be compiled, and what its records add up to.
struct RankedSchedule {
  std::string hash;
  std::string trace;     // as JSON
  std::string baseline;  // the hash of the schedule that `ratio` refers to
  /// The median of its latest ratios to the baseline: the confirmed ones, if it has any.
  double ratio = 1;
  bool confirmed = false;
  /// Its latest time. For display: times from different moments do not compare.
  double seconds = 0;
};

/// The schedules among one key's `records` that ran correctly on exactly `target`, threads
/// included, and are not barred, best first. The order is total, and
/// independent of the order of `records`:
///   1. confirmed before estimated; a baseline counts as confirmed, with a ratio of 1;
///   2. by baseline, since ratios to different baselines do not compare: the one that more
///   schedules
///      were confirmed against first, and then by hash;
///   3. by ratio;
///   4. by hash.
/// So new measurements should refer to the first one's `baseline`.
std::vector<RankedSchedule> rank_schedules(std::span<const Record> records, const Target& target);

/// Ratios at different sizes of a symbolic workload do not compare. This keeps those of `records`
/// that were timed on `target` at the recorded sizes nearest to `sizes`, and every failure.
std::vector<Record> records_near(std::span<const Record> records, const Target& target,
                                 const Sizes& sizes);

}  // namespace hone
