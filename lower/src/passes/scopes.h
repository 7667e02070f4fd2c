#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Puts each allocation of a GPU block in registers or in shared memory. One that is outside the
/// thread loops can be in registers only if every access is by the element's owner.
///   allocate c: f32[64] with [i0] at i0 % 4 of 4 in thread i0 / 4   ->   ... in registers ...
/// Where the schedule asked for a scope that cannot be had, it refuses and says why.
[[nodiscard]] Stmt assign_scopes(const Stmt& body);

}  // namespace hone
