#include "hone/database/ranking.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "hone/core/median.h"

namespace hone {
namespace {

/// Less is better. Only records of equal standing can be summed up together.
auto standing(const Record& record) {
  return std::tuple<bool, const std::string&>(!record.is_confirmed(), record.anchor);
}

/// One schedule's place, by those of its records that have the best standing.
Leader sum_up(std::vector<const Record*> records) {
  std::ranges::sort(records, [](const Record* a, const Record* b) { return is_older(*b, *a); });
  const Record& best = **std::ranges::min_element(records, [](const Record* a, const Record* b) {
    return std::pair(standing(*a), a->trace) < std::pair(standing(*b), b->trace);
  });
  std::vector<double> ratios;
  std::vector<double> times;
  for (const Record* record : records) {
    if (standing(*record) != standing(best) || ratios.size() == deciding_records) continue;
    ratios.push_back(record->is_anchor() ? 1 : record->anchor_ratio);
    times.push_back(record->seconds);
  }
  return {best.hash, best.trace, best.anchor, median(ratios), best.is_confirmed(), median(times)};
}

}  // namespace

std::vector<Leader> rank_leaders(std::span<const Record> records, const Target& target) {
  std::set<std::string> barred;
  std::map<std::string, std::vector<const Record*>> by_hash;
  for (const Record& record : records) {
    const bool failed_here =
        record.status != RecordStatus::Ok && record.is_for(target) && !record.is_anchor();
    if (record.status == RecordStatus::Wrong || failed_here) barred.insert(record.hash);
    const bool comparable =
        !record.anchor.empty() && (record.is_anchor() || record.anchor_ratio > 0);
    if (record.status == RecordStatus::Ok && record.is_for(target) && comparable) {
      by_hash[record.hash].push_back(&record);
    }
  }
  std::vector<Leader> leaders;
  for (const auto& [hash, same] : by_hash) {
    if (!barred.contains(hash)) leaders.push_back(sum_up(same));
  }
  std::ranges::sort(leaders, [](const Leader& a, const Leader& b) {
    return std::tie(b.confirmed, a.anchor, a.ratio, a.hash) <
           std::tie(a.confirmed, b.anchor, b.ratio, b.hash);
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
