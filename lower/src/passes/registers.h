#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Moves to a CPU's registers each allocation whose every access is to one whole scalar or vector,
/// at a constant offset. Expects flat tensors and no unrolled loops.
///   allocate t: f32[16]; t[lane] += a; t[lane + 8] += b   ->   allocate t: f32[16] in registers
/// Where the schedule asked for a scope that cannot be had, it refuses and says why.
[[nodiscard]] Stmt promote_to_registers(const Stmt& body);

}  // namespace hone
