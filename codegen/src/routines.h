#pragma once
#include <string>
#include <vector>

#include "hone/codegen/codegen.h"
#include "hone/gpu/kernel.h"

namespace llvm {
class Constant;
class Module;
}  // namespace llvm

namespace hone {

/// The code that a unit's functions invoke, as `Routine` constants of their module.
class Routines {
 public:
  /// For a GPU, it takes the kernels out of the unit's functions.
  Routines(const Unit& unit, const Target& target);

  /// What is left for the host to run.
  [[nodiscard]] const std::vector<NamedNest>& host_functions() const { return functions_; }
  /// The kernels in the target's own language, or in PTX.
  [[nodiscard]] std::string listing(CodeForm form) const;

  llvm::Constant* describe(const Invoke& call, llvm::Module& module);

 private:
  const Unit& unit_;
  const Target& target_;
  std::vector<NamedNest> functions_;
  std::vector<GpuKernel> kernels_;
  std::string kernel_code_;
};

}  // namespace hone
