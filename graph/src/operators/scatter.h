#pragma once
#include "operator.h"

namespace hone {

/// Where write `k` goes, and what it brings, in the slice of the data that holds element `i`.
using Writes = std::function<Write(const Indices& i, const Indices& k)>;

/// The node's first input, after a write for each `k` within `extents`, by the node's `reduction`.
Tensor scatter(const Node& node, GraphBuilder& graph, const Shape& extents, const Writes& writes);

}  // namespace hone
