// Operators that compute each element from the same element of their broadcast inputs.
#include "operators/operator.h"

namespace hone {
namespace {

using Elements = std::vector<Expr>;

/// Applies `formula` to the widened elements of `inputs`, and gives a result of their type.
Tensors map_numbers(GraphBuilder& graph, const Tensors& inputs,
                    const std::function<Expr(const Elements&)>& formula) {
  require_numbers(inputs);
  Shape shape;
  for (const Tensor& input : inputs) shape = broadcast(shape, input.shape());
  return {graph.compute(shape, [&](const Indices& i) {
    Elements elements;
    for (const Tensor& input : inputs) elements.push_back(widen(broadcast_load(input, i)));
    return cast(inputs.front().type(), formula(elements));
  })};
}

template <UnaryOp op>
Tensors define_unary(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0)}, [](const Elements& x) { return unary(op, x[0]); });
}

template <BinaryOp op>
Tensors define_binary(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0), node.input(1)},
                     [](const Elements& x) { return binary(op, x[0], x[1]); });
}

Tensors define_relu(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0)},
                     [](const Elements& x) { return maximum(x[0], constant(x[0].type(), 0.0)); });
}

/// The bounds were attributes until opset 11. The upper one wins if they cross.
Tensors define_clip(const Node& node, GraphBuilder& graph) {
  Tensors inputs{node.input(0)};
  for (const size_t bound : {1, 2}) {
    if (!node.has_input(bound)) continue;
    require_broadcasts_to(node.input(bound), Shape(node.input(bound).rank(), 1));
    inputs.push_back(graph.compute({}, [&](const Indices& /*i*/) {
      return node.input(bound)(Indices(node.input(bound).rank(), 0));
    }));
  }
  return map_numbers(graph, inputs, [&](const Elements& x) {
    Expr value = x[0];
    if (const auto* low = node.find<double>("min")) {
      value = maximum(value, constant(value.type(), *low));
    }
    if (node.has_input(1)) value = maximum(value, x[1]);
    if (const auto* high = node.find<double>("max")) {
      value = minimum(value, constant(value.type(), *high));
    }
    return node.has_input(2) ? minimum(value, x.back()) : value;
  });
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  return {
      {"Abs", 1, define_unary<UnaryOp::Abs>},
      {"Add", 2, define_binary<BinaryOp::Add>},
      {"Clip", 3, define_clip},
      {"Relu", 1, define_relu},
  };
}

}  // namespace hone
