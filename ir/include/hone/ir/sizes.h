#pragma once
// Finding values for symbolic extents, where only some combinations of them are allowed.
#include <cstdint>
#include <functional>
#include <vector>

#include "hone/ir/interval.h"

namespace hone {

/// A value for each of some symbols.
using Sizes = std::vector<int64_t>;

/// Those of a few thousand points within the finite, positive `ranges` that are `allowed`. The
/// points are the same each time, and favour the ends of a range and powers of two.
std::vector<Sizes> scattered_sizes(const std::vector<Interval>& ranges,
                                   const std::function<bool(const Sizes&)>& allowed);

/// The one of `choices` that differs from `wanted` by the least factors; `wanted` if there is none.
Sizes nearest_sizes(const Sizes& wanted, const std::vector<Sizes>& choices);

}  // namespace hone
