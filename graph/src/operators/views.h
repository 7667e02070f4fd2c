#pragma once
// Rearrangements that several operators are made of.
#include "operators/operator.h"

namespace hone {

/// The most tensors that are joined at once, or held in a sequence.
inline constexpr size_t max_parts = 4096;

/// The same elements in the same order. Symbolic sizes are assumed to agree.
Tensor reshaped(GraphBuilder& graph, const Tensor& x, const Shape& shape);
/// `x` with a unit dimension at `axis`, or without the one that is there.
Tensor unsqueezed(GraphBuilder& graph, const Tensor& x, size_t axis);
Tensor squeezed(GraphBuilder& graph, const Tensor& x, size_t axis);

Tensor concatenated(GraphBuilder& graph, const Tensors& parts, size_t axis);
/// Consecutive parts of `x` along `axis`, whose `lengths` must add up to its extent.
Tensors split_into(GraphBuilder& graph, const Tensor& x, size_t axis, const Shape& lengths);

/// The one element of a tensor that must be known when compiling.
Expr scalar_in(const Tensor& tensor, GraphBuilder& graph);
/// The one element of a tensor that decides a shape or a branch, as `GraphBuilder::sizes_in`.
Expr size_in(const Tensor& tensor, GraphBuilder& graph);

}  // namespace hone
