#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Fills what the body of `loop` allocates one iteration ahead of its use, in two copies by turns.
///   for i: fill(a, i); use(a, i)
///   ->   fill(a, 0); for pair: fill(b, 1); use(a, 0); fill(a, 2); use(b, 1)
/// Each copy is a tensor of its own, so that it is plain which statements may overlap.
[[nodiscard]] Stmt double_buffered(const For& loop);

}  // namespace hone
