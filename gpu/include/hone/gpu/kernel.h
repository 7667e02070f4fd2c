#pragma once
// A loop nest as GPU kernels, and the host code that launches them.
#include <optional>
#include <string>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

inline constexpr int64_t warp_size = 32;
/// With fewer than these, a multiprocessor cannot hide the latency of its instructions.
inline constexpr double warps_to_keep_busy = 8;
/// How much of each operand, along the sum, one step on tensor cores takes.
inline constexpr int64_t warp_product_bytes = 32;

struct KernelBuffer {
  Tensor tensor;
  bool written = false;
  bool by_value = false;
};

/// What one launch runs. It takes `buffers`, then `symbols`, then, if it `checks` indices, the
/// address of a word that it sets when one is out of range. It takes nothing else.
struct GpuKernel {
  std::string name;
  /// A block for each combination of these; the last varies fastest.
  std::vector<Var> grid;
  int64_t threads = 1;
  std::vector<KernelBuffer> buffers;
  std::vector<Var> symbols;
  bool checks = false;
  /// The allocations of `body` that lie in shared memory. Every other is each thread's own.
  std::vector<Tensor> shared;
  /// What a block does, with its barriers. Every store is inside a nest of GpuThread loops.
  Stmt body;

  [[nodiscard]] Expr blocks() const;
  [[nodiscard]] bool is_shared(const Tensor& tensor) const;
  [[nodiscard]] int64_t shared_bytes() const;
  /// An estimate, for one thread.
  [[nodiscard]] int64_t registers() const;
};

struct GpuProgram {
  /// It allocates the device's scratch memory, and invokes each kernel with its count of blocks as
  /// the first number.
  LoopNest host;
  std::vector<GpuKernel> kernels;
};

/// Makes a kernel, named after `name`, of each statement at the top of `nest`, and places the
/// barriers. Refuses loops that a GPU cannot run, and more threads, shared memory or registers than
/// `target` has.
[[nodiscard]] GpuProgram split_for_gpu(const LoopNest& nest, const std::string& name,
                                       const Target& target);

/// Directly nested GpuThread loops, whose iterations are the first threads of a block.
struct ThreadNest {
  explicit ThreadNest(const For& outermost);

  /// With each loop at the bound of its extent.
  [[nodiscard]] int64_t count() const;
  /// The loops' values in a thread.
  [[nodiscard]] Substitution at(const Expr& thread) const;

  std::vector<Var> loops;
  Stmt body;
};

/// The value of each of `loops` at `position` of all their combinations, with the last fastest.
Substitution unflatten(const Expr& position, const std::vector<Var>& loops, const Shape& extents);

/// A tensorized loop that a warp can run as `mma` instructions, each on a tile of 16 x 8 sums.
///
/// There, lane `4 * g + q` holds rows `g` and `g + 8` of columns `2 * q` and `2 * q + 1`. Which
/// rows and columns of the whole product those are is all the same to the instruction. So a loop
/// matches if each thread updates an even number of rows by an even number of columns, its rows
/// depend on `g` alone and its columns on `q` alone, and both run along the loop in shared memory.
struct WarpProduct {
  Var row_pair, column_pair;
  /// The 16 bytes that this thread names for `ldmatrix`, for one pair of rows or of columns.
  Load rows, columns;
  /// The four sums that this thread holds for both pairs.
  std::vector<Load> sums;
};

/// `thread` counts the threads of the block, all of which must reach `loop` together.
std::optional<WarpProduct> match_warp_product(const For& loop, const GpuKernel& kernel,
                                              const ThreadNest& nest, const Var& thread);

}  // namespace hone
