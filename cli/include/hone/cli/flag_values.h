#pragma once
// The values of flags that are more than a number or a word. What is malformed is a `UsageError`.
#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hone/ir/interval.h"

namespace hone {

/// "90" or "90s", "1.5m", "8h".
std::chrono::duration<double> parse_duration(std::string_view text);

/// Each is "NAME=8" or "NAME=1..512".
std::map<std::string, Interval> parse_dims(const std::vector<std::string>& flags);

}  // namespace hone
