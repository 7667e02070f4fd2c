#pragma once
// Which of a workload's records may be compiled, and in what order to try them.
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/ranking.h"

namespace hone {

/// What a workload is to be compiled for.
struct Query {
  Target target;
  /// The GPU whose records come first. Empty for a CPU, or if any GPU will do.
  std::string device;
  /// Typical values of the workload's symbols.
  Sizes sizes;
};

/// Records whose ratios compare: those timed on one target, thread count and device, at one size.
struct RecordGroup {
  Target target;
  std::string device;
  Sizes sizes;
  /// Oldest first, with the failures that bear on them.
  std::vector<Record> records;
  /// The schedules that may be compiled, best first.
  std::vector<RankedSchedule> ranking;
  /// The hashes of those whose traces must be made again from their decisions: see `unguarded.h`.
  std::set<std::string> unguarded;

  /// How many schedules were tried, apart from baselines.
  [[nodiscard]] int64_t trials() const;
};

/// The groups among one key's `records` that can serve `query`, in the order to try them: by
/// target, the query's own and then the nearest compatible ones; and within a target by device, as
/// `serving_devices` has them. Each is at the recorded sizes nearest to the query's.
std::vector<RecordGroup> look_up(std::span<const Record> records, const Query& query);

/// The group of exactly the query's target and device, which may be empty.
RecordGroup exact_group(std::span<const Record> records, const Query& query);

}  // namespace hone
