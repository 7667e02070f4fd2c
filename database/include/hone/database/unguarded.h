#pragma once
// Hone 0.1 had no guard in its Winograd convolutions. Its traces still replay, but they say nothing
// of the guard's stages, which then run as plain loops. So the times that it recorded for such a
// schedule no longer hold, and neither do ratios to it.
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/record.h"

namespace hone {

bool predates_guard(const Record& record);

/// The hashes of the Winograd schedules that Hone 0.1 recorded.
std::set<std::string> unguarded_schedules(std::span<const Record> records);

/// `records` without Hone 0.1's times of those schedules, and of those that had one as baseline.
std::vector<Record> without_unguarded(std::span<const Record> records);

}  // namespace hone
