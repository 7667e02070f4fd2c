#pragma once
#include <functional>
#include <vector>

#include "hone/ir/stage.h"

namespace hone {

/// A workload that is still being simplified. Its tensors change shape, but keep their positions
/// and their places in memory.
struct KernelDraft {
  std::vector<Tensor> operands;
  std::vector<Stage> stages;
  std::vector<Tensor> results;

  /// Puts `replacement` wherever `old` is, and passes the indices of each load through `reindex`.
  /// The caller changes the axes of a stage that defines it.
  void replace(Tensor old, const Tensor& replacement,
               const std::function<Indices(const Indices&)>& reindex);
};

/// Gives an operand that is read through a reshape the shape that it is read in.
///   x[m, k / 8, k % 8]  ->  x[m, k]          x[m, h * 8 + d]  ->  x[m, h, d]
void reshape_operands(KernelDraft& draft);

/// Joins neighbouring axes wherever every formula walks them as one.
///   y[h, w, k] = sum(x[h, w, c] * f[k, c])   ->   y[p, k] = sum(x[p, c] * f[k, c])
void coalesce_axes(KernelDraft& draft);

}  // namespace hone
