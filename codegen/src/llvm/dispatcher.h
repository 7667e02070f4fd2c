#pragma once
#include "hone/codegen/codegen.h"

namespace llvm {
class Module;
}

namespace hone {

/// Adds a `KernelFunction` that passes each call on to the function of its band.
void emit_dispatcher(llvm::Module& module, const Dispatcher& dispatcher);

}  // namespace hone
