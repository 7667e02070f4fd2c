#include "history.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "hone/core/fail.h"
#include "hone/core/parallel.h"
#include "hone/database/devices.h"
#include "hone/database/similarity.h"
#include "hone/database/unguarded.h"
#include "hone/search/observations.h"

namespace hone {

std::vector<Record> own_records(const TuningTask& task, const Database& database,
                                const std::string& device) {
  std::vector<Record> own =
      without_unguarded(records_on(database.records(task.workload.key()), device));
  std::erase_if(own,
                [&](const Record& record) { return record.is_ok() && record.sizes != task.sizes; });
  return own;
}

std::set<std::string> tried_schedules(std::span<const Record> records, const Target& target) {
  std::set<std::string> tried;
  std::map<std::string_view, int> attempts;
  for (const Record& record : records) {
    const bool is_done =
        record.status == RecordStatus::Wrong ||
        (record.is_for(target) && (record.is_ok() || ++attempts[record.hash] >= barring_failures));
    if (is_done) tried.insert(record.hash);
  }
  return tried;
}

std::vector<RankedSchedule> best_on_other_devices(const TuningTask& task, const Database& database,
                                                  const TuningSetup& setup) {
  std::vector<RankedSchedule> best;
  for (const std::string& device :
       serving_devices(database.records(task.workload.key()), setup.target, setup.device)) {
    if (device == setup.device) continue;
    const std::vector<RankedSchedule> ranking =
        rank_schedules(own_records(task, database, device), setup.target);
    if (!ranking.empty()) best.push_back(ranking.front());
  }
  return best;
}

std::vector<Decisions> winners_of_similar_workloads(const TuningTask& task,
                                                    const Database& database,
                                                    const TuningSetup& setup) {
  std::vector<std::string> keys = similar_keys(task.workload.text(), database.workloads());
  if (!task.sizes.empty()) keys.push_back(task.workload.key());  // at other sizes
  std::vector<Decisions> winners;
  for (const std::string& key : keys) {
    const std::span<const Record> records = database.records(key);
    const std::vector<std::string> devices = serving_devices(records, setup.target, setup.device);
    if (devices.empty()) continue;
    const std::vector<RankedSchedule> ranking =
        rank_schedules(records_on(records, devices.front()), setup.target);
    if (ranking.empty() || ranking.front().hash == ranking.front().baseline) continue;
    try {
      winners.push_back(parse_trace(ranking.front().trace).decisions());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a later Hone wrote it
    }
  }
  return winners;
}

std::vector<Observation> observations_of_similar_workloads(std::span<const TuningTask> tasks,
                                                           const Database& database,
                                                           const TuningSetup& setup, size_t most) {
  std::map<std::string, bool> is_cold;  // by key
  for (const TuningTask& task : tasks) {
    for (const std::string& key : similar_keys(task.workload.text(), database.workloads()))
      is_cold.emplace(key, task.cold_weights);
  }
  for (const TuningTask& task : tasks) is_cold.erase(task.workload.key());
  const std::vector<std::pair<std::string, bool>> similar(is_cold.begin(), is_cold.end());
  std::vector<std::vector<Observation>> found(similar.size());
  parallel_for(similar.size(), [&](size_t i) {
    const auto& [key, cold] = similar[i];
    if (setup.stop != nullptr && *setup.stop) return;
    found[i] = recorded_observations(database, key, setup.device, {setup.target, {}, cold},
                                     most / similar.size());
    for (Observation& seen : found[i]) seen.task = tasks.size() + i;
  });
  std::vector<Observation> all;
  std::ranges::copy(found | std::views::join, std::back_inserter(all));
  return all;
}

void refuse_if_unusable(const TuningTask& task, const std::string& default_hash,
                        std::span<const Record> records, const Target& target) {
  const auto wrong = std::ranges::find_if(records, [&](const Record& record) {
    return record.hash == default_hash && record.status == RecordStatus::Wrong;
  });
  if (wrong == records.end() || !rank_schedules(records, target).empty()) return;
  fail(
      "the default schedule {} of {} ({}) is recorded as wrong on {}, so it will never be "
      "compiled: {}",
      default_hash, task.name, wrong->key, wrong->target, wrong->detail);
}

}  // namespace hone
