#pragma once
#include "hone/ir/polynomial.h"

namespace hone {

/// Whether `value` >= 0 wherever its variables are within their extents. It sees what intervals
/// cannot: that i < n for an axis i over a symbol n, or that min(f, n - o * f) + o * f <= n.
bool is_never_negative(const Polynomial& value);

/// Whether `a` + `gap` <= `b` everywhere.
bool is_at_most(const Polynomial& a, const Polynomial& b, int64_t gap = 0);

}  // namespace hone
