#pragma once
#include "kernels/dataflow.h"
#include "kernels/fusion.h"

namespace hone {

/// Where the plan chooses to, merges the group of a product into that of the only reduction that
/// reads it, so that what passes between them can stay in cache. `patterns` are `find_patterns`'.
std::vector<FusionGroup> chain_groups(std::vector<FusionGroup> groups, const Graph& graph,
                                      const std::vector<Flow>& flows,
                                      const std::vector<std::optional<size_t>>& patterns,
                                      PlanSampler& sampler);

}  // namespace hone
