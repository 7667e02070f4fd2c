#pragma once
#include "hone/expr.h"

namespace hone {

/// An index is never divided by 0: an extent that is 0 divides only the indices of empty tensors.
inline bool is_positive_divisor(const Interval& divisor) {
  return divisor.min >= 0 && divisor.max > 0;
}

}  // namespace hone
