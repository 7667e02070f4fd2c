#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Makes each allocation that has an index map a plain array of its slots.
///   allocate c: f32[64] in registers with [i0] at i0 % 4 of 4 in thread i0 / 4; c[t * 4 + r]
///   ->   allocate c: f32[4] in registers; c[r]
[[nodiscard]] Stmt apply_index_maps(const Stmt& body);

}  // namespace hone
