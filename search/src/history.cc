#include "history.h"

#include <algorithm>
#include <map>

#include "hone/core/fail.h"
#include "hone/database/devices.h"
#include "hone/database/similarity.h"
#include "hone/search/vetting.h"

namespace hone {

std::vector<Record> own_records(const TuningTask& task, const Database& database,
                                const std::string& device) {
  const Sizes sizes = typical_sizes(task);
  std::vector<Record> own =
      without_unguarded(records_on(database.records(task.workload.key()), device));
  std::erase_if(own, [&](const Record& record) {
    return record.status == RecordStatus::Ok && record.sizes != sizes;
  });
  return own;
}

std::set<std::string> settled_schedules(std::span<const Record> records, const Target& target) {
  std::set<std::string> settled;
  std::map<std::string_view, int> attempts;
  for (const Record& record : records) {
    const bool settles = record.status == RecordStatus::Wrong ||
                         (record.is_for(target) && (record.status == RecordStatus::Ok ||
                                                    ++attempts[record.hash] >= barring_failures));
    if (settles) settled.insert(record.hash);
  }
  return settled;
}

std::vector<Leader> find_guests(const TuningTask& task, const Database& database,
                                const TuningSetup& setup) {
  std::vector<Leader> guests;
  for (const std::string& device :
       serving_devices(database.records(task.workload.key()), setup.target, setup.device)) {
    if (device == setup.device) continue;
    const std::vector<Leader> leaders =
        rank_leaders(own_records(task, database, device), setup.target);
    if (!leaders.empty()) guests.push_back(leaders.front());
  }
  return guests;
}

std::vector<Decisions> find_precedents(const TuningTask& task, const Database& database,
                                       const TuningSetup& setup) {
  std::vector<std::string> keys = similar_keys(task.workload.text(), database.workloads());
  if (!task.ranges.empty()) keys.push_back(task.workload.key());  // at other sizes
  std::vector<Decisions> precedents;
  for (const std::string& key : keys) {
    const std::span<const Record> records = database.records(key);
    const std::vector<std::string> devices = serving_devices(records, setup.target, setup.device);
    if (devices.empty()) continue;
    const std::vector<Leader> leaders =
        rank_leaders(records_on(records, devices.front()), setup.target);
    if (leaders.empty() || leaders.front().hash == leaders.front().anchor) continue;
    try {
      precedents.push_back(parse_trace(leaders.front().trace).decisions());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a later Hone wrote it
    }
  }
  return precedents;
}

void refuse_if_unusable(const TuningTask& task, const std::string& default_hash,
                        std::span<const Record> records, const Target& target) {
  const auto wrong = std::ranges::find_if(records, [&](const Record& record) {
    return record.hash == default_hash && record.status == RecordStatus::Wrong;
  });
  if (wrong == records.end() || !rank_leaders(records, target).empty()) return;
  fail(
      "the default schedule {} of {} ({}) is recorded as wrong on {}, so it will never be "
      "compiled: {}",
      default_hash, task.name, wrong->key, wrong->target, wrong->detail);
}

}  // namespace hone
