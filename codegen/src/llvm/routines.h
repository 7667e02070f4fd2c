#pragma once
#include <string>
#include <vector>

#include "hone/codegen/codegen.h"
#include "hone/lower/gpu_kernel.h"

namespace llvm {
class Constant;
class Module;
}  // namespace llvm

namespace hone {

/// The code that a unit's functions invoke, as `Routine` constants of their module.
class Routines {
 public:
  /// Runs the passes on the unit's functions, and for a GPU gathers their kernels.
  Routines(const Unit& unit, const Target& target);

  /// The functions as the host runs them.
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
