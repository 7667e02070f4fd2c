#pragma once
#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace hone {

/// "1 task", "2 tasks".
inline std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace hone
