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
  std::vector<Leader> leaders =
      rank_leaders(records, {.name = records[0].target, .threads = records[0].threads});
  std::erase_if(leaders, [](const Leader& leader) { return leader.confirmed; });
  const size_t fastest = std::min(fastest_kept, leaders.size());
  const size_t rest = leaders.size() - fastest;
  const size_t spread = std::min(others_kept, rest);
  std::set<std::string> hashes;
  for (size_t i = 0; i < fastest; ++i) hashes.insert(leaders[i].hash);
  for (size_t i = 0; i < spread; ++i) hashes.insert(leaders[fastest + i * rest / spread].hash);
  return hashes;
}

}  // namespace

std::vector<Record> worth_keeping(std::vector<Record> records) {
  std::ranges::sort(records, [](const Record& a, const Record& b) { return is_older(b, a); });
  std::map<std::tuple<std::string, int, std::string, Sizes>, std::vector<Record>> contests;
  // Any success of these may be what outvotes a failure.
  std::set<std::string> once_failed;
  for (Record& record : records) {
    if (crashed_or_timed_out(record)) once_failed.insert(record.hash);
    std::vector<Record>& contest =
        contests[{record.target, record.threads, record.device, record.sizes}];
    contest.push_back(std::move(record));
  }

  std::vector<Record> kept;
  for (const auto& [setting, contest] : contests) {
    const std::set<std::string> lessons = worth_learning_from(contest);
    std::map<std::tuple<std::string, std::string, RecordStatus, bool>, std::set<std::string>> days;
    for (const Record& record : contest) {
      const bool is_estimate = record.status == RecordStatus::Ok && !record.is_confirmed();
      if (is_estimate && !lessons.contains(record.hash) && !once_failed.contains(record.hash))
        continue;
      const bool has_ratio = record.anchor_ratio > 0;
      std::set<std::string>& latest = days[{record.hash, record.anchor, record.status, has_ratio}];
      latest.insert(record.day());
      if (latest.size() <= deciding_days) kept.push_back(record);
    }
  }
  return kept;
}

}  // namespace hone
