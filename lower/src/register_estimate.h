#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// About how many registers a GPU's compiler will give each thread of a block that runs `body`.
int64_t estimate_registers(const Stmt& body);

}  // namespace hone
