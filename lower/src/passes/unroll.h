#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Writes out every unrolled loop, and simplifies each copy. One beyond a varying extent is
/// guarded.
///   unrolled for i < 2: a[j * 2 + i] = 0   ->   a[j * 2] = 0; a[j * 2 + 1] = 0
/// Refuses loops that are bound to a GPU.
[[nodiscard]] Stmt unroll_loops(const Stmt& body);

}  // namespace hone
