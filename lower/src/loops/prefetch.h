#pragma once
// The hints that the prefetching primitives become.
#include <span>

#include "hone/ir/stmt.h"

namespace hone {

/// Asks for `lines` cache lines, from `distance` elements beyond `element`.
[[nodiscard]] Stmt prefetch_lines(const Load& element, const Expr& distance, int64_t lines);

/// Asks for this iteration's share of the next panel. `element` is the first that an iteration of
/// the innermost of `loops` reads; they are serial, and listed from the outermost. A panel is what
/// the inner loops move through, and those around them read again.
[[nodiscard]] Stmt prefetch_next_panel(const Load& element, std::span<const Var> loops);

}  // namespace hone
