#include "hone/ir/interval.h"

#include <algorithm>

#include "divisors.h"
#include "hone/core/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t infinity = Interval::infinity;

/// A bound too large to hold opens its own end, and never closes the other.
Interval saturated(int64_t min, int64_t max) {
  return {std::clamp(min, -infinity, infinity - 1), std::clamp(max, -infinity + 1, infinity)};
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? infinity : -infinity;
  return product;
}

}  // namespace

Interval Interval::point(int64_t value) { return saturated(value, value); }

Interval operator-(const Interval& a) { return {-a.max, -a.min}; }

Interval operator+(const Interval& a, const Interval& b) {
  return saturated(std::min(a.min, b.min) == -infinity ? -infinity : a.min + b.min,
                   std::max(a.max, b.max) == infinity ? infinity : a.max + b.max);
}

Interval operator*(const Interval& a, const Interval& b) {
  const auto [min, max] = std::minmax({multiply(a.min, b.min), multiply(a.min, b.max),
                                       multiply(a.max, b.min), multiply(a.max, b.max)});
  return saturated(min, max);
}

Interval operator/(const Interval& a, const Interval& b) {
  if (!is_positive_divisor(b)) return {};
  const int64_t least = std::max<int64_t>(b.min, 1);
  return {a.min == -infinity ? -infinity : floor_div(a.min, a.min < 0 ? least : b.max),
          a.max == infinity ? infinity : floor_div(a.max, a.max < 0 ? b.max : least)};
}

Interval operator%(const Interval& a, const Interval& b) {
  if (!is_positive_divisor(b)) return {};
  const int64_t largest = b.has_max() ? b.max - 1 : infinity;
  return {0, a.min >= 0 ? std::min(a.max, largest) : largest};
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

}  // namespace hone
