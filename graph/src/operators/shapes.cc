// Operators that make tensors out of shapes.
#include <algorithm>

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
                      int64_t step) {
  const Expr stride = step > 0 ? Expr(step) : -Expr(step);
  const Expr length = step > 0 ? limit - start : start - limit;
  const Expr count = graph.assumptions().knows_at_most(length, 0) ? 0 : (length - 1) / stride + 1;
  return graph.compute({count}, [&](const Indices& i) { return cast(type, start + i[0] * step); });
}

Tensor count_reals(GraphBuilder& graph, const Expr& start, const Expr& limit, const Expr& step) {
  const Expr steps =
      unary(UnaryOp::Ceil, cast(DType::F64, widen(limit) - widen(start)) / cast(DType::F64, step));
  const Expr count = maximum(cast(DType::Index, steps), 0);
  return graph.compute({count}, [&](const Indices& i) {
    return cast(start.type(), widen(start) + cast(widen(step).type(), i[0]) * widen(step));
  });
}

Tensors define_range(const Node& node, GraphBuilder& graph) {
  require_numbers({node.input(0), node.input(1), node.input(2)});
  node.ignore_precision("stash_type");
  const Expr start = scalar_in(node.input(0), graph);
  const Expr limit = scalar_in(node.input(1), graph);
  const Expr step = scalar_in(node.input(2), graph);
  const std::optional<Expr> first = graph.as_index(start);
  const std::optional<Expr> end = graph.as_index(limit);
  const std::optional<int64_t> stride = graph.as_index(step).value_or(step).as_int();
  require(stride != 0, "its delta cannot be 0");
  if (first && end && stride) return {count_integers(graph, start.type(), *first, *end, *stride)};
  return {count_reals(graph, start, limit, step)};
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
