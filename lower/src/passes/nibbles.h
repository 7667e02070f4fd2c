#pragma once
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Removes the 4-bit types, so that a back end sees only bytes and 32-bit integers.
/// - A buffer becomes its bytes, and a value an i32:
///     w[i]   ->   i32(bytes[i / 2]) << (28 - i % 2 * 4) >> 28
/// - An allocation holds one element in each byte.
/// - A buffer that is written gets such an allocation too, which a last loop packs. So no two
///   threads or lanes write the same byte, whatever the schedule.
/// Each buffer keeps its position and its memory. Returns `nest` itself if it has no such type.
[[nodiscard]] LoopNest lower_nibbles(const LoopNest& nest, const Target& target);

}  // namespace hone
