#pragma once
#include <optional>
#include <vector>

#include "kernels/dataflow.h"
#include "plan_sampler.h"

namespace hone {

/// Finds the reductions that belong in one kernel.
/// - A normalisation: statistics of rows, and the stages that spread them back over those rows.
///   Softmax, LayerNorm, RMSNorm, GroupNorm and dynamic quantisation are such, however spelled.
/// - Attention: a normalisation between two products, neither of which reads a constant. If its
///   scores have a fixed size, the plan may cut it.
/// For each definition that is part of one, it gives the deepest definition of that pattern.
/// Elementwise work between a product and the normalisation is not listed.
std::vector<std::optional<size_t>> find_patterns(const Graph& graph, const std::vector<Flow>& flows,
                                                 PlanSampler& sampler);

}  // namespace hone
