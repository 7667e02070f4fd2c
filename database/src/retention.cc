#include "retention.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "hone/database/ranking.h"

namespace hone {
namespace {

constexpr size_t fastest_kept = 32;
constexpr size_t others_kept = 96;
static_assert(deciding_days >= deciding_runs, "the days that are kept must hold the deciding runs");

/// Of the schedules that were never confirmed: the fastest, and an even spread of the rest, since a
/// cost model must also see what is slow.
std::set<std::string> worth_learning_from(const std::vector<Record>& records) {
  std::vector<RankedSchedule> ranking =
      rank_schedules(records, {.name = records[0].target, .threads = records[0].threads});
  std::erase_if(ranking, [](const RankedSchedule& schedule) { return schedule.confirmed; });
  const size_t fastest = std::min(fastest_kept, ranking.size());
  const size_t rest = ranking.size() - fastest;
  const size_t spread = std::min(others_kept, rest);
  std::set<std::string> hashes;
  for (size_t i = 0; i < fastest; ++i) hashes.insert(ranking[i].hash);
  for (size_t i = 0; i < spread; ++i) hashes.insert(ranking[fastest + i * rest / spread].hash);
  return hashes;
}

}  // namespace

std::vector<Record> worth_keeping(std::vector<Record> records) {
  std::ranges::sort(records, [](const Record& a, const Record& b) { return is_older(b, a); });
  std::map<std::tuple<std::string, int, std::string, Sizes>, std::vector<Record>> by_setting;
  // These keep their successes too, without which their failures might bar them.
  std::set<std::string> once_failed;
  for (Record& record : records) {
    if (crashed_or_timed_out(record)) once_failed.insert(record.hash);
    std::vector<Record>& group =
        by_setting[{record.target, record.threads, record.device, record.sizes}];
    group.push_back(std::move(record));
  }

  std::vector<Record> kept;
  for (const auto& [setting, group] : by_setting) {
    const std::set<std::string> for_training = worth_learning_from(group);
    // Of each schedule, baseline and kind of record, only the latest few days can decide anything.
    std::map<std::tuple<std::string, std::string, RecordStatus, bool>, std::set<std::string>> days;
    for (const Record& record : group) {
      const bool is_estimate = record.status == RecordStatus::Ok && !record.is_confirmed();
      if (is_estimate && !for_training.contains(record.hash) && !once_failed.contains(record.hash))
        continue;
      const bool has_ratio = record.baseline_ratio > 0;
      std::set<std::string>& latest =
          days[{record.hash, record.baseline, record.status, has_ratio}];
      latest.insert(record.day());
      if (latest.size() <= deciding_days) kept.push_back(record);
    }
  }
  return kept;
}

}  // namespace hone
