#pragma once
#include "operators/operator.h"

namespace hone {

/// The product of matrices of shapes `a` and `b` as NumPy defines it: batches broadcast, and a
/// vector loses its added dimension. `left` and `right` read the factors in the type of the sum,
/// and are given indices for the whole batch.
Tensor matrix_product(GraphBuilder& graph, const Shape& a, const Shape& b, const Formula& left,
                      const Formula& right);

/// `x` with its last two dimensions swapped, if it has two and `attribute` is set.
Tensor transposed_if(const Node& node, std::string_view attribute, const Tensor& x,
                     GraphBuilder& graph);

/// One term of a convolution, from an element of the input and the indices of its weight.
using ConvolutionTerm = std::function<Expr(const Expr& element, const Indices& weight)>;

/// The sums of `x`, padded with `fill`, under weights of shape `w`, by the attributes of Conv.
Tensor convolution(const Node& node, GraphBuilder& graph, const Tensor& x, const Shape& w,
                   const Expr& fill, const ConvolutionTerm& term);

}  // namespace hone
