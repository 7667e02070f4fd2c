#include "hone/database/ranking.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "hone/core/median.h"

namespace hone {
namespace {

/// For each baseline, the hashes of the schedules that were confirmed against it.
using ConfirmedByBaseline = std::map<std::string, std::set<std::string>>;

bool is_newer(const Record* a, const Record* b) { return is_older(*b, *a); }

/// Sort key: confirmed records first, then by baseline, the most used first. Ratios compare only
/// within one tier.
auto tier(bool confirmed, const std::string& baseline, const ConfirmedByBaseline& uses) {
  return std::tuple(!confirmed, -std::ssize(uses.at(baseline)), std::string_view(baseline));
}

/// The median of the latest days' medians, so that one noisy day cannot decide. Another version of
/// Hone generates other code, so only the one that timed it last counts. `records` come latest
/// first.
double median_ratio(const std::vector<const Record*>& records) {
  std::map<std::string, std::vector<double>> by_day;
  for (const Record* record : records) {
    if (by_day.size() == deciding_days && !by_day.contains(record->day())) break;
    std::vector<double>& ratios = by_day[record->day()];
    if (record->version != records.front()->version) continue;
    ratios.push_back(record->is_baseline() ? 1 : record->baseline_ratio);
  }
  std::vector<double> daily;
  for (const auto& [day, ratios] : by_day) {
    if (!ratios.empty()) daily.push_back(median(ratios));
  }
  return median(daily);
}

/// Sums up one schedule from those of its `records` that are in the best tier.
RankedSchedule sum_up(std::vector<const Record*> records, const ConfirmedByBaseline& uses) {
  const auto tier_of = [&](const Record* record) {
    return tier(record->is_confirmed(), record->baseline, uses);
  };
  const auto best = tier_of(std::ranges::min(records, {}, tier_of));
  std::erase_if(records, [&](const Record* record) { return tier_of(record) != best; });
  std::ranges::sort(records, is_newer);
  const Record& latest = *records.front();
  return {latest.hash,           latest.trace,          latest.baseline,
          median_ratio(records), latest.is_confirmed(), latest.seconds};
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
    if (was_run && record.is_for(target) && !record.is_baseline())
      runs_by_hash[record.hash].push_back(&record);
  }
  for (const auto& [hash, runs] : runs_by_hash) {
    if (keeps_failing(runs)) barred.emplace(hash);
  }
  return barred;
}

std::vector<RankedSchedule> rank_schedules(std::span<const Record> records, const Target& target) {
  const std::set<std::string> barred = barred_schedules(records, target);
  ConfirmedByBaseline uses;
  std::map<std::string, std::vector<const Record*>> by_hash;
  for (const Record& record : records) {
    const bool comparable =
        !record.baseline.empty() && (record.is_baseline() || record.baseline_ratio > 0);
    if (record.status == RecordStatus::Ok && record.is_for(target) && comparable) {
      by_hash[record.hash].push_back(&record);
      std::set<std::string>& confirmed = uses[record.baseline];
      if (record.is_confirmed()) confirmed.insert(record.hash);
    }
  }
  std::vector<RankedSchedule> ranking;
  for (const auto& [hash, same] : by_hash) {
    if (!barred.contains(hash)) ranking.push_back(sum_up(same, uses));
  }
  std::ranges::sort(ranking, {}, [&](const RankedSchedule& schedule) {
    return std::tuple(tier(schedule.confirmed, schedule.baseline, uses), schedule.ratio,
                      std::string_view(schedule.hash));
  });
  return ranking;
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
