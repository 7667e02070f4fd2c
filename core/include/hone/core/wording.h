#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// "1 task", "2 tasks".
std::string counted(int64_t count, std::string_view noun);

/// "12.3 us", "4.56 ms", "7.89 s".
std::string format_seconds(double seconds);

/// " (did you mean 'native'?)" if `given` looks like a slip for one of `known`; else nothing.
std::string did_you_mean(std::string_view given, const std::vector<std::string>& known);

}  // namespace hone
