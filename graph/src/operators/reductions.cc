// Operators that reduce whole axes, and the normalisations that are built on them.
#include <algorithm>

#include "operators/operator.h"

namespace hone {
namespace {

/// Which dimensions of a shape are reduced, and whether they stay as unit dimensions.
struct ReducedAxes {
  std::vector<bool> reduced;
  bool keep = true;
};

/// Combines `element`, which ranges over `shape`, along `axes`.
Tensor reduce_axes(GraphBuilder& graph, const Shape& shape, const ReducedAxes& axes,
                   Reducer reducer, const Formula& element) {
  Shape kept;
  Shape extents;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    (axes.reduced[dim] ? extents : kept).push_back(shape[dim]);
    if (axes.reduced[dim] && axes.keep) kept.emplace_back(1);
  }
  return graph.reduce(kept, reducer, extents, [&](const Indices& i, const Indices& k) {
    Indices indices;
    auto next_i = i.begin();
    auto next_k = k.begin();
    for (const bool reduced : axes.reduced) {
      indices.push_back(reduced ? *next_k++ : *next_i);
      if (!reduced || axes.keep) ++next_i;
    }
    return element(indices);
  });
}

Tensor mean(GraphBuilder& graph, const Shape& shape, const ReducedAxes& axes, DType type,
            const Formula& element) {
  const Tensor sum = reduce_axes(graph, shape, axes, Reducer::Sum, element);
  Expr count = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (axes.reduced[dim]) count = count * shape[dim];
  }
  return graph.compute(sum.shape(), [&](const Indices& i) {
    return cast(type, is_unit(count) ? sum(i) : sum(i) / cast(sum.type(), count));
  });
}

Tensor mean(GraphBuilder& graph, const Tensor& x, const ReducedAxes& axes) {
  return mean(graph, x.shape(), axes, x.type(), [&](const Indices& i) { return widen(x(i)); });
}

/// The axes of a Reduce operator, which opset 18 moved from an attribute to an input.
ReducedAxes axes_of(const Node& node, GraphBuilder& graph) {
  const size_t rank = node.input(0).rank();
  const Ints listed =
      node.has_input(1) ? integers_in(node.input(1), graph) : node.get("axes", Ints{});
  const bool all = listed.empty() && !node.flag("noop_with_empty_axes");
  ReducedAxes axes{std::vector<bool>(rank, all), node.flag("keepdims", true)};
  for (const int64_t axis : listed) axes.reduced[checked_axis(axis, rank)] = true;
  return axes;
}

Tensors define_reduce_mean(const Node& node, GraphBuilder& graph) {
  require_numbers({node.input(0)});
  return {mean(graph, node.input(0), axes_of(node, graph))};
}

Tensors define_global_average_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  require(x.rank() >= 2, "expected the shape [batch, channels, ...], got {}", x.shape());
  ReducedAxes axes{std::vector<bool>(x.rank(), true)};
  axes.reduced[0] = axes.reduced[1] = false;
  return {mean(graph, x, axes)};
}

/// A scale, then a shift, each a formula of its own so that it can fold into what precedes it.
Tensors define_batch_normalization(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  require(x.rank() >= 1, "expected the shape [batch, channels, ...], got {}", x.shape());
  // Before opset 9, each position could have parameters of its own.
  const size_t end = node.flag("spatial", true) ? std::min<size_t>(2, x.rank()) : x.rank();
  const Shape channels = slice(x.shape(), 1, end);
  for (const size_t position : {1, 2, 3, 4}) {
    const Tensor& parameter = node.input(position);
    require_floats({parameter});
    require(parameter.shape() == (channels.empty() ? Shape{1} : channels),
            "expected parameters of shape {}, got {}", channels, parameter.shape());
  }
  const DType type = x.type() == DType::F16 ? DType::F32 : x.type();
  const auto at = [&](const Tensor& parameter, const Indices& c) {
    return cast(type, parameter.rank() == c.size() ? parameter(c) : parameter(0));
  };

  Tensor center = node.input(3);
  Tensor variance = node.input(4);
  const bool training = node.opset() >= 14 ? node.flag("training_mode") : node.has_output(1);
  if (training) {
    ReducedAxes axes{std::vector<bool>(x.rank(), true), false};
    std::fill_n(axes.reduced.begin() + 1, channels.size(), false);
    center = mean(graph, x.shape(), axes, type, [&](const Indices& i) { return widen(x(i)); });
    variance = mean(graph, x.shape(), axes, type, [&](const Indices& i) {
      const Expr deviation = widen(x(i)) - center(slice(i, 1, end));
      return deviation * deviation;
    });
  }

  const Expr epsilon = constant(type, node.get("epsilon", double{1e-5F}));
  const Tensor scale = graph.compute(channels, [&](const Indices& c) {
    return at(node.input(1), c) / unary(UnaryOp::Sqrt, at(variance, c) + epsilon);
  });
  const Tensor shift = graph.compute(
      channels, [&](const Indices& c) { return at(node.input(2), c) - at(center, c) * scale(c); });
  const Tensor scaled = graph.compute(
      x.shape(), [&](const Indices& i) { return widen(x(i)) * scale(slice(i, 1, end)); });
  const Tensor y = graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), scaled(i) + shift(slice(i, 1, end)));
  });
  if (!training) return {y};

  const double momentum = node.get("momentum", double{0.9F});
  const auto running = [&](const Tensor& old, const Tensor& current) {
    return graph.compute(old.shape(), [&](const Indices& c) {
      return cast(old.type(), at(old, c) * constant(type, momentum) +
                                  broadcast_load(current, c) * constant(type, 1 - momentum));
    });
  };
  return {y, running(node.input(3), center), running(node.input(4), variance)};
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {
      {"BatchNormalization", 5, define_batch_normalization},
      {"GlobalAveragePool", 1, define_global_average_pool},
      {"ReduceMean", 2, define_reduce_mean},
  };
}

}  // namespace hone
