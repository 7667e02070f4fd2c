#pragma once
#include <string>

#include "hone/ir/stmt.h"
#include "hone/target.h"
#include "routines.h"

namespace hone {

/// Adds a flattened loop nest to `module` as a `KernelFunction`, with a task for each parallel
/// loop.
void emit_kernel(llvm::Module& module, const std::string& symbol, const LoopNest& nest,
                 const Target& target, Routines& routines);

}  // namespace hone
