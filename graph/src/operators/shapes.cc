// Operators that make tensors out of shapes.
#include <algorithm>

#include "operators/elementwise.h"
#include "operators/views.h"

namespace hone {
namespace {

Tensors define_shape(const Node& node, GraphBuilder& graph) {
  const Shape& shape = node.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](const char* name, int64_t otherwise) {
    const int64_t given = node.get(name, otherwise);
    return static_cast<size_t>(std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank));
  };
  const size_t start = bound("start", 0);
  Shape extents = slice(shape, start, std::max(start, bound("end", rank)));
  for (Expr& extent : extents) extent = cast(DType::I64, extent);
  return {graph.compute({extents.size()}, [&](const Indices& i) {
    return extents.empty() ? cast(DType::I64, 0) : element_at(i[0], extents);
  })};
}

Tensors define_size(const Node& node, GraphBuilder& graph) {
  Expr size = cast(DType::I64, element_count(node.input(0).shape()));
  return {graph.compute({}, [&](const Indices& /*i*/) { return size; })};
}

Tensors define_constant_of_shape(const Node& node, GraphBuilder& graph) {
  Expr value = constant(DType::F32, 0.0);
  if (const auto* given = node.find<SourceConstant>("value")) {
    require(is_unit(element_count(given->info.shape)), "its value must have one element");
    value = constant(given->info.type, given->read().get(0));
  }
  return {
      graph.compute(extents_in(node.input(0), graph), [&](const Indices& /*i*/) { return value; })};
}

/// A Range of whole numbers, which may be symbolic.
Tensor count_integers(GraphBuilder& graph, DType type, const Expr& start, const Expr& limit,
                      const Expr& step) {
  Assumptions& assumptions = graph.assumptions();
  require(step != 0, "its delta cannot be 0");
  assumptions.assume(not_equal(step, 0), "a delta other than 0");
  Expr count =
      simplify(select(step > 0, (limit - start - 1) / step, (start - limit - 1) / -step) + 1);
  if (uses_values(count) || !assumptions.prefer_at_most(0, count)) count = maximum(count, 0);
  return graph.compute({count}, [&](const Indices& i) { return cast(type, start + i[0] * step); });
}

Tensor count_reals(GraphBuilder& graph, const Expr& start, const Expr& limit, const Expr& step) {
  const Expr steps =
      unary(UnaryOp::Ceil, cast(DType::F64, widen(limit) - widen(start)) / cast(DType::F64, step));
  const Expr count = size_in(graph.compute({}, everywhere(cast(DType::I64, steps))), graph);
  return graph.compute({maximum(count, 0)}, [&](const Indices& i) {
    return cast(start.type(), widen(start) + cast(widen(step).type(), i[0]) * widen(step));
  });
}

Tensors define_range(const Node& node, GraphBuilder& graph) {
  const Tensors inputs = {node.input(0), node.input(1), node.input(2)};
  require_numbers(inputs);
  node.ignore_precision("stash_type");
  const DType type = inputs[0].type();
  std::vector<Expr> reals;
  std::vector<Expr> integers;
  for (const Tensor& input : inputs) {
    const std::optional<Expr> known = known_scalar(input, graph);
    reals.push_back(known.value_or(only_element(input)));
    if (!is_float(type)) {
      integers.push_back(size_in(converted(graph, input, DType::I64), graph));
    } else if (const auto whole = known ? graph.as_index(*known) : std::nullopt) {
      integers.push_back(*whole);
    }
  }
  if (integers.size() == 3)
    return {count_integers(graph, type, integers[0], integers[1], integers[2])};
  require(reals[2] != like(reals[2], 0), "its delta cannot be 0");
  return {count_reals(graph, reals[0], reals[1], reals[2])};
}

}  // namespace

std::vector<Operator> shape_operators() {
  return {
      {"ConstantOfShape", define_constant_of_shape},
      {"Range", define_range},
      {"Shape", define_shape},
      {"Size", define_size},
  };
}

}  // namespace hone
