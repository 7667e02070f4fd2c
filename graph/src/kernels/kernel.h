#pragma once
#include <unordered_set>
#include <vector>

#include "graph.h"
#include "kernels/fusion.h"
#include "knowledge.h"

namespace hone {

/// A group as a workload, with the graph's tensors and symbols that fill its positions.
struct FusedKernel {
  Workload workload;
  std::vector<Tensor> operands;
  std::vector<Expr> offsets;  // of the operands, in elements
  std::vector<Tensor> results;
  std::vector<Expr> symbols;
  /// The sizes for which it is to run.
  Expr when;
};

/// The simplest workload that computes `group`: dimensions are in memory order, none is a unit, and
/// those that are always walked together are one. Operands and symbols are in order of appearance.
///
/// It runs if none of its loops is empty. If a result can have elements although one is, as a sum
/// of nothing has, a second kernel is for those sizes.
std::vector<FusedKernel> make_kernels(const Graph& graph, const FusionGroup& group,
                                      const std::unordered_set<Tensor>& constants,
                                      const Limits& limits, bool for_gpu);

}  // namespace hone
