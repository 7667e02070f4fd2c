#pragma once
#include <functional>
#include <vector>

#include "hone/ir/stage.h"
#include "hone/ir/traverse.h"

namespace hone {

struct RawOperand {
  Tensor tensor;
  Tensor argument;  // the graph's tensor in whose storage it lies
  Expr offset;      // in elements
  bool is_constant = false;
};

/// A workload that is still being simplified. Its tensors change shape, but keep their positions
/// and their places in memory.
struct RawWorkload {
  std::vector<RawOperand> operands;
  std::vector<Stage> stages;
  std::vector<Tensor> results;

  /// Puts `replacement` wherever `old` is, and passes the indices of each load through `reindex`.
  /// The caller changes the axes of a stage that defines it.
  void replace(Tensor old, const Tensor& replacement,
               const std::function<Indices(const Indices&)>& reindex);
  /// Those of the operands, then those of the stages.
  [[nodiscard]] std::vector<Tensor> tensors() const;
};

/// Gives an operand that is read through a reshape the shape that it is read in.
///   x[m, k / 8, k % 8]  ->  x[m, k]          x[m, h * 8 + d]  ->  x[m, h, d]
/// Slices that are reshaped, such as the three parts of a stacked Q, K and V, become strided
/// operands of their own, if they start at a multiple of `alignment` bytes. A cache loses the room
/// that is not read.
void reshape_operands(RawWorkload& raw, int64_t alignment);

/// Joins neighbouring axes wherever every formula walks them as one.
///   y[h, w, k] = sum(x[h, w, c] * f[k, c])   ->   y[p, k] = sum(x[p, c] * f[k, c])
void coalesce_axes(RawWorkload& raw);

/// Replaces symbols in every extent, stride and formula.
void substitute_symbols(RawWorkload& raw, const Substitution& symbols);
/// Every symbol in those, with whole extents first.
std::vector<Var> symbols_of(const RawWorkload& raw);

struct BoundSymbols {
  std::vector<Var> symbols;
  std::vector<Expr> values;  // in the model's symbols
};

/// Lists the workload's symbols in order of appearance. Those that only ever multiply each other,
/// as batch and length do in the rows of a dense layer, become one.
BoundSymbols bind_symbols(RawWorkload& raw);

}  // namespace hone
