#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Makes every tensor one-dimensional, and writes out every unrolled loop, simplifying each copy.
///   unrolled for i < 2: a[j, i] = 0   ->   a[j * 2] = 0; a[j * 2 + 1] = 0
/// A copy beyond a varying extent is guarded. A tensorized loop stays only if it is a dot product.
[[nodiscard]] LoopNest flatten(const LoopNest& nest);

}  // namespace hone
