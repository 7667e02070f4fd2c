#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace hone {

/// What a copy moves: `count` runs of `bytes`, whose starts lie a pitch apart on either side.
struct Rows {
  int64_t bytes = 0;
  int64_t count = 1;
  int64_t to_pitch = bytes;
  int64_t from_pitch = bytes;

  [[nodiscard]] int64_t total() const { return bytes * count; }
};

/// Within the host's memory.
inline void copy_rows(std::byte* to, const std::byte* from, const Rows& rows) {
  for (int64_t row = 0; rows.bytes > 0 && row < rows.count; ++row)
    std::copy_n(from + row * rows.from_pitch, rows.bytes, to + row * rows.to_pitch);
}

}  // namespace hone
