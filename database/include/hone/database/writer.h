#pragma once
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "hone/core/output_file.h"
#include "hone/database/record.h"

namespace hone {

/// Appends to a file of its own in a database folder, so it needs no lock. The file is made by the
/// first append, and another whenever a compaction has taken it. For one thread at a time.
class DatabaseWriter {
 public:
  /// Creates `folder` if it is missing. Throws `Error` if files cannot be made in it.
  explicit DatabaseWriter(std::filesystem::path folder);

  /// Adds `records`, which all belong to `workload`. When it returns they are on disk. Otherwise it
  /// throws `Error`, and what earlier calls wrote is unharmed.
  void append(const WorkloadEntry& workload, std::span<const Record> records);
  void append(const ModelRace& race);
  void append(const PlanRecord& plan);

 private:
  /// `workload`, unless it is null, is described before its first lines in each file.
  void append_lines(const WorkloadEntry* workload, const std::string& lines);
  /// Returns false if a compaction has taken the file, and so may have missed the lines.
  bool try_append(const WorkloadEntry* workload, const std::string& record_lines);

  std::filesystem::path folder_;
  std::optional<NewFile> file_;
  std::set<std::string> described_keys_;
};

}  // namespace hone
