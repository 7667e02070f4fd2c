#pragma once
#include <cstdint>
#include <span>

#include "hone/error.h"

namespace hone {

/// SplitMix64. Unlike the standard distributions, it draws the same numbers on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }
  /// Uniform in [0, count).
  size_t below(size_t count) {
    if (count == 0) throw Bug("there is nothing to choose from");
    return next() % count;
  }
  /// Uniform in [low, high].
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(below(static_cast<size_t>(high - low) + 1));
  }
  /// Uniform in [0, 1).
  double unit() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }
  /// A position, drawn in proportion to its weight.
  size_t weighted(std::span<const double> weights);

  /// One of `items`, of which there must be some.
  template <class Items>
  const auto& pick(const Items& items) {
    return items[below(items.size())];
  }
  template <class Items>
  auto pick(const Items&& items) {
    return pick(items);
  }

 private:
  uint64_t state_;
};

}  // namespace hone
