#pragma once
// The parts of a loop nest that a GPU runs.
#include <string>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/target/gpu_facts.h"

namespace hone {

struct KernelBuffer {
  Tensor tensor;
  bool written = false;
  bool by_value = false;
};

/// What one launch runs. It takes `buffers`, then `symbols`, then, if it `checks` indices, the
/// address of a word that it sets when one is out of range. It takes nothing else.
struct GpuKernel {
  /// Empty until the split into host and device.
  std::string name;
  /// A block for each combination of these; the last varies fastest.
  std::vector<Var> grid;
  int64_t threads = 1;
  std::vector<KernelBuffer> buffers;
  std::vector<Var> symbols;
  bool checks = false;
  /// The allocations of `body` that lie in shared memory.
  std::vector<Tensor> shared;
  /// What a block does. Every store is inside a nest of GpuThread loops.
  Stmt body;

  [[nodiscard]] Expr blocks() const;
  [[nodiscard]] bool is_shared(const Tensor& tensor) const;
  [[nodiscard]] int64_t shared_bytes() const;
  /// An estimate, for one thread.
  [[nodiscard]] int64_t registers() const;
};

/// One for each outermost GpuBlock loop, in order, of a nest whose allocations have their scopes.
std::vector<GpuKernel> gpu_kernels(const LoopNest& nest);

/// `body` with `function` applied to each outermost GpuBlock loop, in the same order.
Stmt map_kernels(const Stmt& body, const std::function<Stmt(const Stmt&)>& function);

/// Directly nested GpuThread loops, whose iterations are the first threads of a block.
struct ThreadNest {
  explicit ThreadNest(const For& outermost);

  /// With each loop at the bound of its extent.
  [[nodiscard]] int64_t count() const;
  /// The thread that runs `body`, in terms of the loops.
  [[nodiscard]] Expr thread() const;
  /// The loops' values in a thread.
  [[nodiscard]] Substitution at(const Expr& thread) const;

  std::vector<Var> loops;
  Stmt body;
};

/// The value of each of `loops` at `position` of all their combinations, with the last fastest.
Substitution unflatten(const Expr& position, const std::vector<Var>& loops, const Shape& extents);

}  // namespace hone
