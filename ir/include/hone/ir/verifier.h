#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Refuses stages that break a rule of `workload.h`: of their order, their types, or of
/// reductions, scans or updates.
void verify(const std::vector<Stage>& stages);

/// Throws `Bug` if `nest` uses a variable or tensor that is not in scope, defines one twice, stores
/// with the wrong type or rank, or breaks a rule of `stmt.h`.
void verify(const LoopNest& nest);

}  // namespace hone
