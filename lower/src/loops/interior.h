#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Adds a copy of `body` without the guards that can hold throughout it, and runs that when they
/// do.
///   for j < 3: y = select(0 < i + j, x, 0)
///     ->  if 0 < i: (for j < 3: y = x) else: the original
/// Returns `body` itself if it has no such guard.
[[nodiscard]] Stmt with_unguarded_interior(const Stmt& body);

}  // namespace hone
