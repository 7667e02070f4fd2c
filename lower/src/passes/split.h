#pragma once
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Makes each nest of block loops a kernel that the host invokes. The first number is the count of
/// blocks, and the others are the symbols.
///   blocks for b < 4: s   ->   invoke kernel0(&x0[0], &t0[0]) on [4] as: blocks for b < 4: s
[[nodiscard]] LoopNest split_host_and_device(const LoopNest& nest, const Target& target);

}  // namespace hone
