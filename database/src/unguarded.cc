#include "hone/database/unguarded.h"

#include <algorithm>

namespace hone {
namespace {

bool has_winograd(const Record& record) {
  try {
    return std::ranges::any_of(parse_trace(record.trace).steps, [](const Step& step) {
      return std::holds_alternative<Winograd>(step);
    });
  } catch (const Error&) {
    return false;  // An unreadable trace is reported if it is ever chosen.
  }
}

}  // namespace

bool predates_guard(const Record& record) { return record.version.starts_with("0.1."); }

std::set<std::string> unguarded_schedules(std::span<const Record> records) {
  std::set<std::string_view> seen;
  std::set<std::string> unguarded;
  for (const Record& record : records) {
    if (predates_guard(record) && seen.insert(record.hash).second && has_winograd(record))
      unguarded.insert(record.hash);
  }
  return unguarded;
}

std::vector<Record> without_unguarded(std::span<const Record> records) {
  const std::set<std::string> unguarded = unguarded_schedules(records);
  std::vector<Record> kept(records.begin(), records.end());
  std::erase_if(kept, [&](const Record& record) {
    return record.is_ok() && predates_guard(record) &&
           (unguarded.contains(record.hash) || unguarded.contains(record.baseline));
  });
  return kept;
}

}  // namespace hone
