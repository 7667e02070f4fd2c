#pragma once
#include <cstdint>

namespace hone {

inline constexpr int64_t cache_line_bytes = 64;

}  // namespace hone
