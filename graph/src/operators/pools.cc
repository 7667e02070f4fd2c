// Operators that reduce a window, or all, of the spatial dimensions of [batch, channels, ...].
#include <algorithm>

#include "hone/ir/simplify.h"
#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/reductions.h"
#include "operators/views.h"
#include "operators/window.h"

namespace hone {
namespace {

Shape kernel_of(const Node& node) {
  const Tensor& x = node.input(0);
  require(x.rank() >= 3, "expected the shape [batch, channels, length, ...], got {}", x.shape());
  require(node.find<Ints>("kernel_shape") != nullptr, "it has no kernel_shape");
  const Ints sizes = window_attribute(node, "kernel_shape", x.rank() - 2, 1);
  return {sizes.begin(), sizes.end()};
}

Tensor pool(GraphBuilder& graph, const Tensor& x, const Window& window, const Shape& kernel,
            Reducer reducer) {
  const Tensor padded = window.padded(graph, identity(reducer, x.type()));
  return graph.reduce(
      window.result_shape(x.dim(1)), reducer, kernel,
      [&](const Indices& i, const Indices& k) { return widen(padded(window.at(i, k))); });
}

/// Where in the whole of `x` each of `maxima` first occurs in its window.
Tensor positions_of(const Tensor& maxima, const Tensor& x, const Window& window,
                    const Shape& kernel, GraphBuilder& graph) {
  const Expr none = identity(Reducer::Min, DType::I64);
  return graph.reduce(
      maxima.shape(), Reducer::Min, kernel, [&](const Indices& i, const Indices& k) {
        const Indices place = window.unpadded(window.at(i, k));
        const Expr value = widen(x(place));
        const Expr found = equal(value, maxima(i)) || is_nan(value);
        return select(window.is_inside(window.at(i, k)),
                      select(found, cast(DType::I64, flatten(place, x.shape())), none), none);
      });
}

/// `positions` in `x`, as they are if its spatial dimensions are counted first to last.
Tensor in_column_major(GraphBuilder& graph, const Tensor& positions, const Tensor& x) {
  if (is_empty(x.shape())) return positions;
  DimOrder column_major = onnx_order(x.rank());
  std::reverse(column_major.begin() + 2, column_major.end());
  return graph.compute(positions.shape(), [&](const Indices& i) {
    const Indices place = unflatten(cast(DType::Index, positions(i)), x.shape());
    return cast(DType::I64,
                flatten(permuted(place, column_major), permuted(x.shape(), column_major)));
  });
}

Tensors define_max_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  const Shape kernel = kernel_of(node);
  const Window window(node, x, kernel, node.flag("ceil_mode"));
  const Tensor maxima = pool(graph, x, window, kernel, Reducer::Max);
  const Tensor y = converted(graph, maxima, x.type());
  const bool is_column_major = node.flag("storage_order");
  if (!node.has_output(1)) return {y};
  const Tensor positions = positions_of(maxima, x, window, kernel, graph);
  return {y, is_column_major ? in_column_major(graph, positions, x) : positions};
}

/// How many elements count in each window: a number if they all do, or else a table.
Formula window_count(const Node& node, GraphBuilder& graph, const Window& window,
                     const Shape& kernel) {
  const DType type = widen(node.input(0).type());
  const Shape positions = slice(window.result_shape(1), 2);
  const auto counts = [&](const Indices& i, const Indices& k) {
    const Indices place = window.at(concat({0, 0}, i), k);
    return node.flag("count_include_pad") ? window.is_within_padding(place)
                                          : window.is_inside(place);
  };
  if (can_prove(
          counts(as_indices(make_axes("i", positions)), as_indices(make_axes("k", kernel))))) {
    return everywhere(cast(type, element_count(kernel)));
  }
  const Tensor count =
      graph.reduce(positions, Reducer::Sum, kernel, [&](const Indices& i, const Indices& k) {
        return select(counts(i, k), constant(type, 1.0), constant(type, 0.0));
      });
  return widened(count);
}

/// A true division, so that a mean that is a whole number comes out as one.
Tensors define_average_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const Shape kernel = kernel_of(node);
  const Window window(node, x, kernel, node.flag("ceil_mode"));
  const Formula count = window_count(node, graph, window, kernel);
  const Tensor sum = pool(graph, x, window, kernel, Reducer::Sum);
  return {graph.compute(sum.shape(),
                        [&](const Indices& i) { return cast(x.type(), sum(i) / count(i)); })};
}

Rows spatial_rows(const Tensor& x) {
  require_floats({x});
  require_channels(x);
  return {x.shape(), 2};
}

Tensors define_global_average_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  return {converted(graph, spatial_rows(x).mean(graph, widened(x)), x.type())};
}

Tensors define_global_max_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  return {converted(graph, spatial_rows(x).reduce(graph, Reducer::Max, widened(x)), x.type())};
}

/// The Lp norms of the groups of elements that `sum_of` adds up.
Tensors norms(const Node& node, GraphBuilder& graph,
              const std::function<Tensor(const Tensor& powers)>& sum_of) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const auto p = static_cast<double>(node.get<int64_t>("p", 2));
  require(p >= 1, "its p must be at least 1, got {}", p);
  const Tensor sum = sum_of(graph.compute(x.shape(), [&](const Indices& i) {
    return fixed_power(unary(UnaryOp::Abs, widen(x(i))), p);
  }));
  return {graph.compute(
      sum.shape(), [&](const Indices& i) { return cast(x.type(), fixed_power(sum(i), 1 / p)); })};
}

Tensors define_lp_pool(const Node& node, GraphBuilder& graph) {
  const Shape kernel = kernel_of(node);
  return norms(node, graph, [&](const Tensor& powers) {
    const Window window(node, powers, kernel, node.flag("ceil_mode"));
    return pool(graph, powers, window, kernel, Reducer::Sum);
  });
}

Tensors define_global_lp_pool(const Node& node, GraphBuilder& graph) {
  return norms(node, graph, [&](const Tensor& powers) {
    return spatial_rows(powers).reduce(graph, Reducer::Sum, powers);
  });
}

/// The indices count through the whole result, whether its shape is given or not.
Tensors define_max_unpool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  require_indices(indices);
  require_shape(indices, x.shape());
  const Shape kernel = kernel_of(node);
  const size_t rank = kernel.size();
  const Ints strides = window_attribute(node, "strides", rank, 1);
  const Ints pads = window_attribute(node, "pads", 2 * rank, 0);
  Shape shape = slice(x.shape(), 0, 2);
  for (size_t dim = 0; dim < rank; ++dim)
    shape.push_back((x.dim(dim + 2) - 1) * strides[dim] + kernel[dim] - pads[dim] -
                    pads[rank + dim]);
  if (node.has_input(2)) shape = extents_in(node.input(2), graph);
  require(shape.size() == x.rank(), "expected {} extents, got {}", x.rank(), shape.size());
  check_shape(shape);
  const Expr count = element_count(shape);
  const auto write = [&](const Indices& /*i*/, const Indices& k) {
    return Write{{binary(BinaryOp::Checked, cast(DType::Index, indices(k)), count)}, x(k)};
  };
  const Tensor flat =
      graph.update({count}, everywhere(constant(x.type(), 0.0)), Reducer::Last, x.shape(), write);
  return {reshaped(graph, flat, shape)};
}

}  // namespace

std::vector<Operator> pool_operators() {
  return {
      {"AveragePool", define_average_pool},
      {"GlobalAveragePool", define_global_average_pool},
      {"GlobalLpPool", define_global_lp_pool},
      {"GlobalMaxPool", define_global_max_pool},
      {"LpPool", define_lp_pool},
      {"MaxPool", define_max_pool},
      {"MaxUnpool", define_max_unpool},
  };
}

}  // namespace hone
