#pragma once
#include <string>

#include "hone/ir/stmt.h"
#include "routines.h"

namespace hone {

/// Adds a loop nest that has been through all passes to `module` as a `KernelFunction`, with a task
/// for each parallel loop.
void emit_kernel(llvm::Module& module, const std::string& symbol, const LoopNest& nest,
                 Routines& routines);

}  // namespace hone
