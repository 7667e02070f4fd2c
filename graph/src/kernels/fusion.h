#pragma once
#include <vector>

#include "graph.h"
#include "plan_sampler.h"

namespace hone {

/// The definitions that one kernel computes.
struct FusionGroup {
  std::vector<size_t> members;  // positions in the graph, ascending
  std::vector<Tensor> results;  // those that leave the kernel
};

/// The policy of what shares a kernel. A group is a reduction, or a pattern of several (see
/// `find_patterns`), with its padding, the cheap elementwise work that only it reads, and the
/// elementwise work that follows it; or a recurrence; or elementwise work alone. Work that follows
/// several reductions joins the deepest. Constants are grouped only with each other. Groups come in
/// dependency order, and a padding or a dequantisation may be in several. The plan may cut
/// slow elementwise work from its product, and chain groups. Expects no dead definitions.
std::vector<FusionGroup> group_into_kernels(const Graph& graph, PlanSampler& sampler);

}  // namespace hone
