#pragma once
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Makes every tensor one-dimensional.
///   a[j, i] = 0   ->   a[j * 8 + i] = 0
[[nodiscard]] LoopNest flatten(const LoopNest& nest, const Target& target);

}  // namespace hone
