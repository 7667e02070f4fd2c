#include "hone/database/database.h"

#include <algorithm>
#include <fstream>
#include <system_error>
#include <tuple>

#include "format.h"
#include "hone/core/descriptor.h"
#include "hone/core/error.h"
#include "hone/core/overloaded.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> record_files(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".jsonl") files.push_back(entry.path());
  }
  if (error) fail("cannot read the database {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

/// The line without what editors and other systems put before it. Empty if it is blank.
std::string_view content_of(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return line.substr(std::min(line.find_first_not_of(" \t\r"), line.size()));
}

/// Passes each readable line to `accept`, but for those that `wanted` rules out at a glance.
void read_file(const fs::path& file, const std::function<bool(const std::string&, bool)>& wanted,
               const std::function<void(Line)>& accept, std::vector<SkippedLine>& skipped) {
  std::ifstream stream(file, std::ios::binary);
  bool versioned = false;
  std::string buffer;
  for (int64_t number = 1; std::getline(stream, buffer); ++number) {
    const std::string_view text = content_of(buffer);
    const auto key = leading_key(text);
    if (text.empty() || (key && !wanted(std::string(*key), is_plainly_record(text)))) continue;
    Line line;
    try {
      line = parse_line(text);
    } catch (const Error& error) {
      skipped.push_back({file, number, error.what()});
      continue;
    }
    if (const auto* format = std::get_if<FormatLine>(&line)) {
      if (format->version > database_format) {
        fail("{} has database format {}, but Hone {} reads formats up to {}; upgrade Hone",
             file.string(), format->version, HONE_VERSION, database_format);
      }
      versioned = true;
    } else if (versioned) {
      accept(std::move(line));
    } else {
      skipped.push_back({file, number, "no format line comes before it"});
    }
  }
  if (!stream.eof()) {
    fail("cannot read {}: {}", file.string(), errno_text());
  }
}

void sort_and_deduplicate(std::vector<Record>& records) {
  std::ranges::sort(records, [](const Record& a, const Record& b) {
    return std::tie(a.date, a) < std::tie(b.date, b);
  });
  records.erase(std::unique(records.begin(), records.end()), records.end());
}

}  // namespace

std::string to_string(const SkippedLine& skipped) {
  return fmt::format("{}:{}: {}", skipped.file.string(), skipped.line, skipped.reason);
}

Database Database::load(const fs::path& folder) {
  return load_if(folder, [](const std::string&, bool) { return true; });
}

Database Database::load(const fs::path& folder, const std::set<std::string>& keys) {
  return load_if(folder, [&](const std::string& key, bool) { return keys.contains(key); });
}

Database Database::load_workloads(const fs::path& folder) {
  return load_if(folder, [](const std::string&, bool is_record) { return !is_record; });
}

Database Database::load_if(const fs::path& folder, const Filter& wanted) {
  Database database;
  const Overloaded keep{[&](Record& record) {
                          if (wanted(record.key, true))
                            database.records_[record.key].push_back(std::move(record));
                        },
                        [&](WorkloadEntry& workload) {
                          if (!wanted(workload.key, false)) return;
                          // Two models may name one workload differently; which came first must not
                          // matter.
                          WorkloadEntry& kept =
                              database.workloads_.try_emplace(workload.key, workload).first->second;
                          if (workload.name < kept.name) kept = std::move(workload);
                        },
                        [](auto&) {}};
  for (const fs::path& file : record_files(folder)) {
    read_file(file, wanted, [&](Line line) { std::visit(keep, line); }, database.skipped_);
  }
  for (auto& [key, records] : database.records_) sort_and_deduplicate(records);
  return database;
}

void Database::ignore_if(const std::function<bool(const Record&)>& unwanted) {
  for (auto& [key, records] : records_) std::erase_if(records, unwanted);
}

std::vector<std::string> Database::keys() const {
  std::vector<std::string> keys;
  keys.reserve(records_.size());
  for (const auto& [key, records] : records_) keys.push_back(key);
  return keys;
}

std::span<const Record> Database::records(const std::string& key) const {
  const auto found = records_.find(key);
  if (found == records_.end()) return {};
  return found->second;
}

}  // namespace hone
