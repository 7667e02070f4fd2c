#include "hone/database/lookup.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "hone/database/devices.h"
#include "hone/database/unguarded.h"
#include "hone/target/compatibility.h"
#include "hone/target/names.h"

namespace hone {
namespace {

/// The targets on record that can serve `target`, nearest first: itself before others, then by
/// instruction sets, then by threads. The larger count wins a tie, since a schedule made for one
/// thread may have no parallel loop.
std::vector<Target> serving_targets(std::span<const Record> records, const Target& target) {
  std::set<std::pair<std::string, int>> recorded;
  for (const Record& record : records) {
    if (record.threads > 0) recorded.emplace(record.target, record.threads);
  }
  std::vector<Target> serving;
  for (const auto& [name, threads] : recorded) {
    try {
      Target other = name == target.name ? target : resolve_target(name, threads);
      other.threads = threads;
      if (other.name == name && schedules_carry_over(other, target))
        serving.push_back(std::move(other));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a target that a later Hone added
    }
  }
  std::ranges::stable_sort(serving, {}, [&](const Target& other) {
    return std::tuple(other.name != target.name, -other.gpu.capability,
                      -other.gpu.threads_per_block, -other.gpu.shared_bytes,
                      -std::ssize(other.features), std::abs(other.threads - target.threads),
                      -other.threads);
  });
  return serving;
}

}  // namespace

int64_t RecordGroup::trials() const {
  std::set<std::string_view> tried;
  for (const Record& record : records) {
    if (record.is_for(target) && !record.is_baseline()) tried.insert(record.hash);
  }
  return std::ssize(tried);
}

RecordGroup exact_group(std::span<const Record> records, const Query& query) {
  RecordGroup group{
      .target = query.target,
      .device = query.device,
      .records = records_near(records_on(records, query.device), query.target, query.sizes)};
  const bool is_retuned = std::ranges::any_of(group.records, [](const Record& record) {
    return record.is_ok() && !predates_guard(record);
  });
  // Outdated times are a better guide than none, so they serve until there are newer ones.
  if (is_retuned) {
    group.records = without_unguarded(group.records);
  } else {
    group.unguarded = unguarded_schedules(group.records);
  }
  group.ranking = rank_schedules(group.records, query.target);
  const auto timed = std::ranges::find_if(group.records, &Record::is_ok);
  if (timed != group.records.end()) group.sizes = timed->sizes;
  return group;
}

std::vector<RecordGroup> look_up(std::span<const Record> records, const Query& query) {
  std::vector<RecordGroup> groups;
  for (const Target& target : serving_targets(records, query.target)) {
    for (const std::string& device : serving_devices(records, target, query.device))
      groups.push_back(exact_group(records, {target, device, query.sizes}));
  }
  return groups;
}

}  // namespace hone
