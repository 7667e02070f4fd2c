#include "history.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/database/ranking.h"
#include "hone/database/similarity.h"

namespace hone {

std::vector<Record> own_records(const TuningTask& task, const Database& database) {
  const Sizes sizes = typical_sizes(task);
  std::vector<Record> own;
  std::ranges::copy_if(database.records(task.workload.key()), std::back_inserter(own),
                       [&](const Record& record) {
                         return record.status != RecordStatus::Ok || record.sizes == sizes;
                       });
  return own;
}

std::vector<Decisions> find_precedents(const TuningTask& task, const Database& database,
                                       const Target& target) {
  std::vector<std::string> keys = similar_keys(task.workload.text(), database.workloads());
  if (!task.ranges.empty()) keys.push_back(task.workload.key());  // at other sizes
  std::vector<Decisions> precedents;
  for (const std::string& key : keys) {
    const std::vector<Leader> leaders = rank_leaders(database.records(key), target);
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
