#pragma once
// Merging, compacting and checking a database. Each may run beside writers, readers and the others,
// and may be killed. Each throws `Error`, having changed nothing, if a file has a newer format.
#include <filesystem>
#include <vector>

#include "hone/database/database.h"

namespace hone {

struct Merge {
  int64_t added = 0;    // records
  int64_t present = 0;  // records that `destination` already had
  std::vector<LineFault> skipped;
};

/// Adds to `destination`, which is created if need be, what only `sources` hold.
Merge merge_databases(const std::vector<std::filesystem::path>& sources,
                      const std::filesystem::path& destination);

struct Compaction {
  int64_t files = 0;    // that were replaced
  int64_t kept = 0;     // records
  int64_t dropped = 0;  // records
  int64_t unreadable = 0;
  /// Where the unreadable lines are now, if there were any.
  std::filesystem::path unreadable_file;
  /// Those that state no format, or that this user may not rename.
  std::vector<std::filesystem::path> untouched;
};

/// Replaces the files by one, without the records that neither compiling nor tuning needs.
Compaction compact_database(const std::filesystem::path& folder);

struct Check {
  int64_t workloads = 0;
  int64_t records = 0;
  std::vector<LineFault> faults;
  std::vector<LineFault> skipped;
};

/// Recomputes every key, and replays every trace.
Check check_database(const std::filesystem::path& folder);

}  // namespace hone
