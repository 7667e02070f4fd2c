#pragma once
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Changes nothing, but refuses a kernel that needs more threads, shared memory or registers than
/// `target` has.
[[nodiscard]] LoopNest check_limits(const LoopNest& nest, const Target& target);

}  // namespace hone
