#pragma once
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/record.h"

namespace hone {

/// What is wrong with one line.
struct LineFault {
  std::filesystem::path file;
  int64_t line = 0;  // from 1
  std::string reason;

  auto operator<=>(const LineFault&) const = default;
};

/// "FILE:LINE: reason"
std::string to_string(const LineFault& fault);

/// What a folder of records held when it was read. It is the same in whatever order the files were
/// written, and a record that several files hold appears once.
class Database {
 public:
  /// An empty one.
  Database() = default;

  /// Reads every `*.jsonl` file in `folder`. Throws `Error` if the folder or a file cannot be read,
  /// or if a file has a newer format.
  static Database load(const std::filesystem::path& folder);
  /// Reads only what concerns `keys`. Other keys' lines are not parsed, so cost next to nothing.
  static Database load(const std::filesystem::path& folder, const std::set<std::string>& keys);
  /// Reads each key's workload, and no record.
  static Database load_workloads(const std::filesystem::path& folder);
  /// Reads all that `load` does, but only as many keys at a time as fit in memory. A skipped line
  /// may be in several parts.
  static void load_in_parts(const std::filesystem::path& folder,
                            const std::function<void(const Database&)>& accept);

  /// Forgets some records, here and not on disk.
  void ignore_if(const std::function<bool(const Record&)>& unwanted);

  [[nodiscard]] const std::map<std::string, WorkloadEntry>& workloads() const { return workloads_; }
  /// The keys that have records.
  [[nodiscard]] std::vector<std::string> keys() const;
  /// A key's records for every target, oldest first.
  [[nodiscard]] std::span<const Record> records(const std::string& key) const;
  /// The latest race of the model that has `key`, or null.
  [[nodiscard]] const ModelRace* last_race(const std::string& key, const Target& target) const;
  /// Its plans, from the first to the last.
  [[nodiscard]] std::vector<PlanRecord> plans(const std::string& key, const Target& target) const;
  [[nodiscard]] const std::vector<LineFault>& skipped() const { return skipped_; }

 private:
  static Database load_if(const std::filesystem::path& folder,
                          const std::function<bool(std::string_view key, bool is_record)>& wanted);

  std::map<std::string, WorkloadEntry> workloads_;
  std::map<std::string, std::vector<Record>> records_;
  std::set<ModelRace> races_;
  std::set<PlanRecord> plans_;
  std::vector<LineFault> skipped_;
};

/// The lines of `folder` that concern `keys`, whichever files hold them.
std::set<std::string> lines_about(const std::filesystem::path& folder,
                                  const std::set<std::string>& keys);

}  // namespace hone
