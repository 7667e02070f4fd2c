#include "hone/database/ranking.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "hone/core/median.h"

namespace hone {
namespace {

/// For each anchor, the schedules that were confirmed against it.
using Followings = std::map<std::string, std::set<std::string>>;

bool is_newer(const Record* a, const Record* b) { return is_older(*b, *a); }

/// Sort key: confirmed records first, then by anchor. Ratios to different anchors do not compare.
auto standing(bool confirmed, const std::string& anchor, const Followings& followings) {
  return std::tuple(!confirmed, -std::ssize(followings.at(anchor)), std::string_view(anchor));
}

/// The median of the latest days' medians. Another version of Hone generates other code, so only
/// the one that timed it last counts. `records` come latest first.
double voted_ratio(const std::vector<const Record*>& records) {
  std::map<std::string, std::vector<double>> by_day;
  for (const Record* record : records) {
    if (by_day.size() == deciding_days && !by_day.contains(record->day())) break;
    std::vector<double>& ratios = by_day[record->day()];
    if (record->version != records.front()->version) continue;
    ratios.push_back(record->is_anchor() ? 1 : record->anchor_ratio);
  }
  std::vector<double> votes;
  for (const auto& [day, ratios] : by_day) {
    if (!ratios.empty()) votes.push_back(median(ratios));
  }
  return median(votes);
}

/// One schedule's place, by those of its records that have the best standing.
Leader sum_up(std::vector<const Record*> records, const Followings& followings) {
  const auto standing_of = [&](const Record* record) {
    return standing(record->is_confirmed(), record->anchor, followings);
  };
  const auto best = standing_of(std::ranges::min(records, {}, standing_of));
  std::erase_if(records, [&](const Record* record) { return standing_of(record) != best; });
  std::ranges::sort(records, is_newer);
  const Record& latest = *records.front();
  return {latest.hash,          latest.trace,          latest.anchor,
          voted_ratio(records), latest.is_confirmed(), latest.seconds};
}

bool keeps_failing(std::vector<const Record*> runs) {
  std::ranges::sort(runs, is_newer);
  const auto failed = [](const Record* run) { return crashed_or_timed_out(*run); };
  return std::ranges::count_if(runs | std::views::take(deciding_runs), failed) >= barring_failures;
}

}  // namespace

std::set<std::string> barred_schedules(std::span<const Record> records, const Target& target) {
  std::set<std::string> barred;
  std::map<std::string_view, std::vector<const Record*>> runs_by_hash;
  for (const Record& record : records) {
    if (record.status == RecordStatus::Wrong) barred.insert(record.hash);
    const bool was_run = record.status != RecordStatus::DidNotBuild;
    if (was_run && record.is_for(target) && !record.is_anchor())
      runs_by_hash[record.hash].push_back(&record);
  }
  for (const auto& [hash, runs] : runs_by_hash) {
    if (keeps_failing(runs)) barred.emplace(hash);
  }
  return barred;
}

std::vector<Leader> rank_leaders(std::span<const Record> records, const Target& target) {
  const std::set<std::string> barred = barred_schedules(records, target);
  Followings followings;
  std::map<std::string, std::vector<const Record*>> by_hash;
  for (const Record& record : records) {
    const bool comparable =
        !record.anchor.empty() && (record.is_anchor() || record.anchor_ratio > 0);
    if (record.status == RecordStatus::Ok && record.is_for(target) && comparable) {
      by_hash[record.hash].push_back(&record);
      std::set<std::string>& following = followings[record.anchor];
      if (record.is_confirmed()) following.insert(record.hash);
    }
  }
  std::vector<Leader> leaders;
  for (const auto& [hash, same] : by_hash) {
    if (!barred.contains(hash)) leaders.push_back(sum_up(same, followings));
  }
  std::ranges::sort(leaders, {}, [&](const Leader& leader) {
    return std::tuple(standing(leader.confirmed, leader.anchor, followings), leader.ratio,
                      std::string_view(leader.hash));
  });
  return leaders;
}

std::vector<Record> records_near(std::span<const Record> records, const Target& target,
                                 const Sizes& sizes) {
  const auto is_timed = [&](const Record& record) {
    return record.status == RecordStatus::Ok && record.is_for(target);
  };
  std::set<Sizes> recorded;
  for (const Record& record : records) {
    if (is_timed(record) && record.sizes.size() == sizes.size()) recorded.insert(record.sizes);
  }
  const Sizes nearest = nearest_sizes(sizes, {recorded.begin(), recorded.end()});
  std::vector<Record> kept;
  std::ranges::copy_if(records, std::back_inserter(kept), [&](const Record& record) {
    return record.status != RecordStatus::Ok || (is_timed(record) && record.sizes == nearest);
  });
  return kept;
}

}  // namespace hone
