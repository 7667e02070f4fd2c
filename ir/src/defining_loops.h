#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// The plainest loops that compute `stages`. They are what the formulas mean.
Stmt defining_loops(const std::vector<Stage>& stages);

}  // namespace hone
