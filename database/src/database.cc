#include "hone/database/database.h"

#include <algorithm>
#include <utility>

#include "files.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

void sort_and_deduplicate(std::vector<Record>& records) {
  std::ranges::sort(records, is_older);
  records.erase(std::unique(records.begin(), records.end()), records.end());
}

bool concerns(const auto& entry, const std::string& key, const Target& target) {
  return entry.key == key && entry.target == target.name && entry.threads == target.threads;
}

}  // namespace

std::string to_string(const LineFault& fault) {
  return fmt::format("{}:{}: {}", fault.file.string(), fault.line, fault.reason);
}

Database Database::load(const fs::path& folder) {
  return load_if(folder, [](std::string_view, bool) { return true; });
}

Database Database::load(const fs::path& folder, const std::set<std::string>& keys) {
  const std::set<std::string_view> views(keys.begin(), keys.end());
  return load_if(folder, [&](std::string_view key, bool) { return views.contains(key); });
}

Database Database::load_workloads(const fs::path& folder) {
  return load_if(folder, [](std::string_view, bool is_record) { return !is_record; });
}

void Database::load_in_parts(const fs::path& folder,
                             const std::function<void(const Database&)>& accept) {
  for (const KeyFilter& part : parts_of(record_files(folder))) accept(load_if(folder, part));
}

Database Database::load_if(const fs::path& folder, const KeyFilter& wanted) {
  Database database;
  for (auto& [file, contents] : read_folder(folder, wanted)) {
    for (StoredLine& line : std::exchange(contents.lines, {})) {
      if (auto* record = std::get_if<Record>(&line.content)) {
        database.records_[record->key].push_back(std::move(*record));
      } else if (const auto* workload = std::get_if<WorkloadEntry>(&line.content)) {
        // Two models may name one workload differently; which came first must not matter.
        WorkloadEntry& kept =
            database.workloads_.try_emplace(workload->key, *workload).first->second;
        kept = std::min(kept, *workload);
      } else if (auto* race = std::get_if<ModelRace>(&line.content)) {
        database.races_.insert(std::move(*race));
      } else if (auto* plan = std::get_if<PlanRecord>(&line.content)) {
        database.plans_.insert(std::move(*plan));
      } else if (const auto* unreadable = std::get_if<UnreadableLine>(&line.content)) {
        database.skipped_.push_back({file, line.number, unreadable->reason});
      }
    }
  }
  for (auto& [key, records] : database.records_) sort_and_deduplicate(records);
  return database;
}

std::set<std::string> lines_about(const fs::path& folder, const std::set<std::string>& keys) {
  const std::set<std::string_view> views(keys.begin(), keys.end());
  std::set<std::string> lines;
  for (auto& [file, contents] :
       read_folder(folder, [&](std::string_view key, bool) { return views.contains(key); })) {
    for (StoredLine& line : contents.lines) lines.insert(std::move(line.text));
  }
  return lines;
}

void Database::ignore_if(const std::function<bool(const Record&)>& unwanted) {
  for (auto& [key, records] : records_) std::erase_if(records, unwanted);
  std::erase_if(records_, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<std::string> Database::keys() const {
  std::vector<std::string> keys;
  keys.reserve(records_.size());
  for (const auto& [key, records] : records_) keys.push_back(key);
  return keys;
}

const ModelRace* Database::last_race(const std::string& key, const Target& target) const {
  const auto found = std::find_if(races_.rbegin(), races_.rend(), [&](const ModelRace& race) {
    return concerns(race, key, target);
  });
  return found == races_.rend() ? nullptr : &*found;
}

std::vector<PlanRecord> Database::plans(const std::string& key, const Target& target) const {
  std::vector<PlanRecord> own;
  std::ranges::copy_if(plans_, std::back_inserter(own),
                       [&](const PlanRecord& plan) { return concerns(plan, key, target); });
  return own;
}

std::span<const Record> Database::records(const std::string& key) const {
  const auto found = records_.find(key);
  if (found == records_.end()) return {};
  return found->second;
}

}  // namespace hone
