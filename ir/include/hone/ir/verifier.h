#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Throws `Bug` if `nest` uses a variable or tensor that is not in scope, defines one twice, stores
/// with the wrong type or rank, or breaks a rule of its loops' kinds.
void verify(const LoopNest& nest);

}  // namespace hone
