#pragma once
#include <unordered_set>
#include <vector>

#include "graph.h"
#include "kernels/fusion.h"

namespace hone {

/// A group as a workload, with the graph's tensors and symbols that fill its positions.
struct FusedKernel {
  Workload workload;
  std::vector<Tensor> operands;
  std::vector<Expr> offsets;  // of the operands, in elements
  std::vector<Tensor> results;
  std::vector<Expr> symbols;
};

/// The simplest workload that computes `group`: dimensions are in memory order, none is a unit, and
/// those that are always walked together are one. Operands and symbols are in order of appearance.
FusedKernel make_kernel(const Graph& graph, const FusionGroup& group,
                        const std::unordered_set<Tensor>& constants, bool for_gpu);

}  // namespace hone
