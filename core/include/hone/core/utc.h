#pragma once
#include <array>
#include <ctime>
#include <string>

namespace hone {

/// As records and summaries have their dates.
inline constexpr const char* iso_time = "%Y-%m-%dT%H:%M:%SZ";

/// The time in UTC, in a pattern of `strftime`'s.
inline std::string utc_now(const char* pattern = iso_time) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace hone
