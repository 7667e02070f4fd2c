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

struct DimFlags {
  std::map<std::string, Interval> ranges;             // NAME=8 and NAME=1..512
  std::map<std::string, std::vector<int64_t>> lists;  // NAME=1,128,512
};

DimFlags parse_dims_and_lists(const std::vector<std::string>& flags);
/// The same, where a list makes no sense.
std::map<std::string, Interval> parse_dims(const std::vector<std::string>& flags);

}  // namespace hone
