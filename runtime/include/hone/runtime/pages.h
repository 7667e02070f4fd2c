#pragma once
#include <cstddef>
#include <cstdint>
#include <utility>

#include "hone/core/cache_line.h"

namespace hone {

inline constexpr int64_t huge_page_bytes = int64_t{2} << 20;
int64_t page_bytes();

/// A range of address space, aligned so that huge pages can back it.
class Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Pages& operator=(Pages other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages();

  /// At least `bytes` that may not be touched yet. All three throw std::bad_alloc.
  static Pages reserve(int64_t bytes);
  /// At least `bytes` of memory.
  static Pages allocate(int64_t bytes);
  /// Turns whole pages of a reservation into memory.
  void commit(int64_t offset, int64_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] int64_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace hone
