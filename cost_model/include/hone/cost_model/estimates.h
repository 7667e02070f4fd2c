#pragma once
// Quick estimates from a few sizes, by which the built-in spaces weigh the options of one decision
// before there are any loops. Each has its own unit, so only results of the same function compare.
#include <cstdint>
#include <optional>
#include <vector>

#include "hone/expr.h"
#include "hone/target.h"
#include "hone/target/gpu_facts.h"

namespace hone {

/// A rough count of the instructions in `value`, leaving out index arithmetic.
double operation_cost(const Expr& value);

/// What it costs to store an element and load it again, in the unit of `operation_cost`.
double cost_of_storing(const Target& target);

/// The work of evaluating a stage's formula `iterations` times, in multiply-adds.
double stage_work(const Expr& formula, bool is_reduction, double iterations);

/// The most tasks that `iterations` of `formula` can be cut into, before handing a task to a thread
/// costs more than running it.
double worthwhile_tasks(const Expr& formula, double iterations);

/// A stage on a CPU, with the lanes of its vectors along one of its axes.
struct VectorAxisEstimate {
  int64_t extent = 1;
  int64_t lanes = 1;
  /// Whether the axis is a reduced one.
  bool reduces = false;
  /// The terms of each result: 1 without a reduction.
  double terms = 1;
  /// How often the formula is evaluated in all.
  double iterations = 1;
  /// For each operand whose lanes are not contiguous, how many elements are gathered from it: one
  /// for each iteration if it is read in place, and each element once if it is packed first.
  std::vector<double> gathered;
  /// The gathers and scatters that finishing and storing one result takes.
  int64_t gathers_per_result = 0;

  /// The vector instructions per evaluation of the formula.
  [[nodiscard]] double cost() const;
};

/// A reduction on a CPU, whose results are `height` rows of `width` vectors, computed in register
/// tiles of `rows` by `vectors` accumulators.
struct RegisterTileEstimate {
  int64_t height = 1;
  int64_t width = 1;
  /// The target's vector registers.
  int64_t registers = 16;
  /// Whether it is like a matrix product, as opposed to a window such as a pooling.
  bool is_contraction = true;

  /// The tallest tile of that many `vectors` that is worth trying.
  [[nodiscard]] int64_t most_rows(int64_t vectors) const;
  /// The instruction slots for one term of every result, the short tiles at the edges included.
  [[nodiscard]] double cost(int64_t rows, int64_t vectors) const;
  /// The same, with the best number of rows.
  [[nodiscard]] double least_cost(int64_t vectors) const;
};

/// A 3x3 convolution on a CPU, as one matrix product for each of `points`.
struct ConvolutionEstimate {
  /// Winograd's tiles, or the pixels of a direct sum.
  double tiles = 1;
  double channels = 1;
  double filters = 1;
  /// Of a transformed tile, or the 9 of the window.
  double points = 9;
  bool by_winograd = false;
  /// Of a factor as it is multiplied. The sums have 32 bits.
  double element_bytes = 4;
  /// For one term of a vector of sums.
  double cycles_per_term = 0.5;

  /// Of the whole convolution, on one core.
  [[nodiscard]] double cycles(const Target& target) const;
  /// The time when each task takes a band of so many tiles, as a multiple of the arithmetic's.
  [[nodiscard]] double band_cost(const Target& target, int64_t tiles_per_band) const;
};

/// Reductions on a CPU that feed one another, cut into `tasks` that each run a part of them all.
struct ChainEstimate {
  /// What one task does of one reduction.
  struct Link {
    double instructions = 0;
    double weight_bytes = 0;
    double result_bytes = 0;
  };

  std::vector<Link> links;
  int64_t tasks = 1;

  /// On the busiest thread.
  [[nodiscard]] double cycles(const Target& target) const;
};

/// A matrix product on a GPU, cut into `blocks` tiles.
struct GpuProductEstimate {
  /// The rows or the columns of a block's tile.
  struct Side {
    int64_t warps = 1;
    /// Of one thread.
    int64_t registers = 1;
    int64_t elements = 1;
  };

  Side rows, columns;
  double blocks = 1;
  GpuInstructions unit = GpuInstructions::Plain;
  /// If all the tiles are computed inside one block of a later stage, that block's threads.
  std::optional<int64_t> enclosing_threads;
  /// Whether these tiles force an earlier product through global memory, which others would not.
  bool prevents_fusion = false;

  /// Roughly the cycles for one term of the sum, on the busiest multiprocessor.
  [[nodiscard]] double cycles(const Target& target) const;
};

}  // namespace hone
