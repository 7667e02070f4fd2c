#pragma once
#include "cursor.h"
#include "hone/ir/stmt.h"

namespace hone {

/// Which thread computes each element of `part`, and which of that thread's elements it is, where
/// `part` holds what the stage computes from `at` on. It is found by running the stage's splits and
/// fusions on the element's indices.
///   threads t < 16: unrolled r < 4: c[t * 4 + r]   ->   [i0] at i0 % 4 of 4 in thread i0 / 4
/// None unless thread loops lie ahead, and `part` has a constant shape.
std::optional<IndexMap> ownership(const Cursor& at, const Tensor& part);

}  // namespace hone
