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

/// A tensor that the copy engine reads, in boxes of so many rows.
struct KernelMap {
  static KernelMap of(const Intrinsic& bulk_copy);

  Tensor tensor;
  int64_t rows;
  /// As `Box::map_numbers` gives them.
  Indices numbers;
  bool has_pixels;

  bool operator==(const KernelMap&) const = default;
};

/// An allocation in a block's shared memory.
struct SharedTensor {
  Tensor tensor;
  int64_t swizzle = 0;
  int64_t offset = 0;  // in bytes
};

/// The barriers by which a producer and its consumers hand over the slots of a ring.
struct KernelRing {
  std::string name;
  int64_t depth;
  int64_t offset = 0;  // in shared memory
};

/// What one launch runs. It takes `buffers`, then `maps`, then `symbols`, then, if it `checks`
/// indices, the address of a word that it sets when one is out of range. It takes nothing else.
struct GpuKernel {
  /// Empty until the split into host and device.
  std::string name;
  /// A block for each combination of these; the last varies fastest.
  std::vector<Var> grid;
  /// Without those of a producer.
  int64_t threads = 1;
  bool is_early = false;
  std::vector<KernelBuffer> buffers;
  std::vector<KernelMap> maps;
  std::vector<Var> symbols;
  bool checks = false;
  std::vector<SharedTensor> shared;
  std::vector<KernelRing> rings;
  int64_t shared_bytes = 0;
  /// An estimate, for one thread.
  int64_t registers = 0;
  /// What a block does. Every store is inside a nest of GpuThread loops.
  Stmt body;

  [[nodiscard]] Expr blocks() const;
  /// Null unless it lies in shared memory.
  [[nodiscard]] const SharedTensor* find_shared(const Tensor& tensor) const;
  /// Whether its producer is a whole warpgroup, which gives most of its registers to the others.
  [[nodiscard]] bool trades_registers() const;
  [[nodiscard]] int64_t launched_threads() const;
  /// That each of its `threads` can have.
  [[nodiscard]] int64_t most_registers() const;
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
