#pragma once
// What the kinds of convolution share.
#include "operators/operator.h"

namespace hone {

DimOrder channels_last(size_t rank);

/// The groups, into which the first dimension of the weights `w` divides.
int64_t checked_groups(const Node& node, const Tensor& x, const Shape& w, bool transposed);

/// The node's result: `sum` over `shape`, plus the bias at input `position` if there is one.
Tensor with_bias(const Node& node, size_t position, GraphBuilder& graph, const Shape& shape,
                 const Formula& sum);

}  // namespace hone
