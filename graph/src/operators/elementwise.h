#pragma once
#include "operators/operator.h"

namespace hone {

using Elements = std::vector<Expr>;
using ElementFormula = std::function<Expr(const Elements&)>;

/// Applies `formula` to the widened elements of numbers of one type, broadcast together, and gives
/// a result of that type.
Tensors map_numbers(GraphBuilder& graph, const Tensors& inputs, const ElementFormula& formula);
/// The same for the node's first input, which must hold floats.
Tensors map_floats(const Node& node, GraphBuilder& graph, const ExprFunction& formula);

/// `x` to a fixed power: by products and roots, if a few of those will do.
Expr fixed_power(const Expr& x, double exponent);

/// `x` with its elements cast to `type`.
Tensor converted(GraphBuilder& graph, const Tensor& x, DType type);

}  // namespace hone
