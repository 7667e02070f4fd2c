#include "hone/target/llvm_targets.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

#include "hone/core/fail.h"

namespace hone {

std::string triple_of(Architecture architecture) {
  return fmt::format("{}-unknown-linux-gnu", to_string(architecture));
}

const llvm::Target& back_end(Architecture architecture) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple_of(architecture), problem);
  if (found == nullptr)
    fail("this LLVM cannot compile for {}: {}", to_string(architecture), problem);
  return *found;
}

}  // namespace hone
