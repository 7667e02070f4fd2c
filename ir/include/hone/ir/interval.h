#pragma once
#include <cstdint>

namespace hone {

/// The integers from `min` to `max`, inclusive. An end at plus or minus `infinity` is open.
struct Interval {
  static constexpr int64_t infinity = int64_t{1} << 61;
  int64_t min = -infinity;
  int64_t max = infinity;

  static Interval point(int64_t value);
  [[nodiscard]] bool is_point() const { return min == max; }
  [[nodiscard]] bool has_max() const { return max < infinity; }
  bool operator==(const Interval&) const = default;
};

Interval operator-(const Interval& a);
Interval operator+(const Interval& a, const Interval& b);
Interval operator*(const Interval& a, const Interval& b);
Interval operator/(const Interval& a, const Interval& b);
Interval operator%(const Interval& a, const Interval& b);
/// The smallest interval that holds both.
Interval hull(const Interval& a, const Interval& b);

}  // namespace hone
