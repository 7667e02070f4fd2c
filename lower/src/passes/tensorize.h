#pragma once
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Replaces each tensorized loop, and those inside it, by the instruction that it names, or refuses
/// and says what differs.
///   tensorized for k < 4: vectorized for j < 8: t[j] += i32(a[k]) * i32(b[j, k])
///   ->   call pmaddwd.x8.u8.i8(t[s] for s < 8, a[s] for s < 4, b[s / 4, s % 4] for s < 32)
/// One that names none takes the quickest that matches, or else is unrolled, or as a copy
/// vectorized.
/// An asynchronous instruction is waited for before its first reader.
[[nodiscard]] LoopNest tensorize(const LoopNest& nest, const Target& target);

/// Whether `loop` is tensorized, is the innermost, and does not reduce.
bool is_tensorized_copy(const For& loop);

}  // namespace hone
