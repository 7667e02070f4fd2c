// Operators that convert between floats and scaled integers, and products of such integers.
#include <tuple>

#include "hone/ir/simplify.h"
#include "operators/products.h"
#include "operators/reductions.h"

namespace hone {
namespace {

/// Reads the scale or the zero point for each element of a tensor; 0 if there is none.
using Parameter = Formula;

bool is_single(const Tensor& tensor) { return is_unit(element_count(tensor.shape())); }

/// Input `position`, which holds one value, or one for each position along `axis` of `shape`.
Parameter per_axis(const Node& node, size_t position, const Shape& shape, int64_t axis) {
  if (!node.has_input(position)) return everywhere(0);
  const Tensor& values = node.input(position);
  if (is_single(values)) return everywhere(only_element(values));
  const size_t dim = checked_axis(axis, shape.size());
  require_shape(values, {shape[dim]});
  return [values, dim](const Indices& i) { return values(i[dim]); };
}

/// Input `position` of QuantizeLinear or DequantizeLinear, which may also hold a value per block.
Parameter per_block(const Node& node, size_t position) {
  const Shape& shape = node.input(0).shape();
  const auto block = node.get<int64_t>("block_size", 0);
  require(block >= 0, "its block_size {} is negative", block);
  if (block == 0 || !node.has_input(position) || is_single(node.input(position))) {
    return per_axis(node, position, shape, node.get<int64_t>("axis", 1));
  }
  const Tensor& values = node.input(position);
  const size_t dim = node.axis(1, shape.size());
  require_shape(values, with(shape, dim, ceil_div(shape[dim], block)));
  return [=](const Indices& i) { return values(with(i, dim, i[dim] / block)); };
}

/// Refuses `x` unless it holds integers of at most `bytes`, as its zero point does if it has one.
void require_quantized(const Node& node, const Tensor& x, size_t zero_position, int64_t bytes) {
  require_numbers({x});
  require(!is_float(x.type()) && size_of(x.type()) <= bytes,
          "expected integers of at most {} bits, got {}", 8 * bytes, x.type());
  if (node.has_input(zero_position)) require_same_type({x, node.input(zero_position)});
}

Expr centered(const Expr& x, const Expr& zero) {
  return cast(DType::I32, x) - cast(DType::I32, zero);
}

/// Rounds `steps` to even and offsets it. The cast saturates.
Expr quantized(DType type, const Expr& steps, const Expr& zero) {
  require(!is_float(type) && type != DType::Bool, "cannot quantise to {}", type);
  const Expr rounded = unary(UnaryOp::Round, steps);
  return cast(type, zero.as_int() == 0 ? rounded : rounded + cast(steps.type(), zero));
}

/// The quotient is a true division, rounded to the scale's type: a reciprocal would move the ties.
Tensors define_quantize_linear(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  require_numbers({node.input(1)});
  std::ignore = node.flag("saturate");  // concerns floats of 8 bits alone
  const DType scale_type = node.input(1).type();
  const DType precision = node.type("precision", is_float(scale_type) ? scale_type : DType::F64);
  require(is_float(precision), "its precision {} is not a float type", precision);
  const DType type =
      node.type("output_dtype", node.has_input(2) ? node.input(2).type() : DType::U8);
  require(!node.has_input(2) || node.input(2).type() == type,
          "its output_dtype {} is not the type of its zero point", type);
  const Parameter scale = per_block(node, 1);
  const Parameter zero = per_block(node, 2);
  return {graph.compute(x.shape(), [&](const Indices& i) {
    const Expr steps = widen(cast(precision, x(i))) / widen(cast(precision, scale(i)));
    return quantized(type, widen(cast(precision, steps)), zero(i));
  })};
}

Tensors define_dequantize_linear(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_quantized(node, x, 2, 4);
  require_floats({node.input(1)});
  const DType type = node.type("output_dtype", node.input(1).type());
  require(is_float(type), "its output_dtype must be a float type, not {}", type);
  const Parameter scale = per_block(node, 1);
  const Parameter zero = per_block(node, 2);
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return cast(type, cast(DType::F32, centered(x(i), zero(i))) * cast(DType::F32, scale(i)));
  })};
}

/// The range always includes 0. If it holds nothing else, the scale is 1.
Tensors define_dynamic_quantize_linear(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require(x.type() == DType::F32, "expected f32, got {}", x.type());
  const Rows all(x.shape(), 0, SIZE_MAX, false);
  const Expr nothing = constant(DType::F32, 0.0);
  const Expr low = minimum(all.reduce(graph, Reducer::Min, widened(x))(), nothing);
  const Expr high = maximum(all.reduce(graph, Reducer::Max, widened(x))(), nothing);
  const Tensor scale = graph.compute(
      {}, everywhere(select(equal(low, high), like(low, 1), (high - low) / like(low, 255))));
  const Tensor zero = graph.compute({}, everywhere(quantized(DType::U8, -low / scale(), 0)));
  const Tensor y = graph.compute(
      x.shape(), [&](const Indices& i) { return quantized(DType::U8, x(i) / scale(), zero()); });
  return {y, scale, zero};
}

/// The positions among a node's inputs of a quantised factor and of its zero point.
struct Factor {
  size_t values, zero;
};

/// Input `position`, which is a parameter of the matrix `x`, shaped so that it broadcasts to it.
/// A list holds a value for each row of a left factor, and for each column of a right one.
Tensor matrix_parameter(const Node& node, size_t position, const Tensor& x, bool is_left,
                        GraphBuilder& graph) {
  Tensor values = node.input(position);
  if (is_single(values)) return graph.compute({}, everywhere(only_element(values)));
  if (is_left && values.rank() == 1) {
    values = graph.compute({values.dim(0), 1}, [&](const Indices& i) { return values(i[0]); });
  }
  require(x.rank() >= 2, "a vector cannot have parameters of shape {}", values.shape());
  require_broadcasts_to(values, with(x.shape(), x.rank() - (is_left ? 1 : 2), 1));
  return values;
}

Tensor integer_matrix_product(const Node& node, GraphBuilder& graph, Factor a, Factor b) {
  const auto read = [&](Factor factor, bool is_left) -> Formula {
    const Tensor& x = node.input(factor.values);
    require_quantized(node, x, factor.zero, 1);
    if (!node.has_input(factor.zero)) {
      return [x](const Indices& i) { return centered(broadcast_load(x, i), 0); };
    }
    return [x, zero = matrix_parameter(node, factor.zero, x, is_left, graph)](const Indices& i) {
      return centered(broadcast_load(x, i), broadcast_load(zero, i));
    };
  };
  const Formula left = read(a, true);
  const Formula right = read(b, false);
  return matrix_product(graph, node.input(a.values).shape(), node.input(b.values).shape(), left,
                        right);
}

/// The padding holds the input's zero point, so that it counts for nothing.
Tensor integer_convolution(const Node& node, GraphBuilder& graph, Factor input, Factor weights) {
  const Tensor& x = node.input(input.values);
  const Tensor& w = node.input(weights.values);
  require_quantized(node, x, input.zero, 1);
  require_quantized(node, w, weights.zero, 1);
  const Expr x_zero =
      node.has_input(input.zero) ? only_element(node.input(input.zero)) : cast(x.type(), 0);
  const Parameter w_zero = per_axis(node, weights.zero, w.shape(), 0);
  return convolution(node, graph, x, w.shape(), x_zero, [&](const Expr& element, const Indices& i) {
    return centered(element, x_zero) * centered(w(i), w_zero(i));
  });
}

Tensors define_matmul_integer(const Node& node, GraphBuilder& graph) {
  return {integer_matrix_product(node, graph, {0, 2}, {1, 3})};
}

Tensors define_conv_integer(const Node& node, GraphBuilder& graph) {
  return {integer_convolution(node, graph, {0, 2}, {1, 3})};
}

/// The result of a QLinear operator, from its sums over `shape` and the scales of its two factors,
/// which broadcast together to `scales`.
Tensor requantized(const Node& node, GraphBuilder& graph, const Shape& shape, const Formula& sum,
                   const Shape& scales, const Parameter& left, const Parameter& right) {
  require_floats({node.input(1), node.input(4), node.input(6)});
  const Tensor ratio = graph.compute(scales, [&](const Indices& i) {
    return widen(left(i)) * widen(right(i)) / widen(only_element(node.input(6)));
  });
  require_broadcasts_to(ratio, shape);
  return graph.compute(shape, [&](const Indices& i) {
    return quantized(node.input(7).type(), cast(ratio.type(), sum(i)) * broadcast_load(ratio, i),
                     only_element(node.input(7)));
  });
}

Tensors define_qlinear_matmul(const Node& node, GraphBuilder& graph) {
  const Tensor sum = integer_matrix_product(node, graph, {0, 2}, {3, 5});
  const Tensor left = matrix_parameter(node, 1, node.input(0), true, graph);
  const Tensor right = matrix_parameter(node, 4, node.input(3), false, graph);
  const Shape scales = broadcast(left.shape(), right.shape());
  require(scales.empty() || (node.input(0).rank() > 1 && node.input(3).rank() > 1),
          "a product with a vector must have single scales");
  return {
      requantized(node, graph, sum.shape(), widened(sum), scales, widened(left), widened(right))};
}

Tensors define_qlinear_conv(const Node& node, GraphBuilder& graph) {
  const Tensor sum = integer_convolution(node, graph, {0, 2}, {3, 5});
  const Shape channels = with(Shape(sum.rank() - 1, 1), 0, sum.dim(1));
  if (node.has_input(8)) {
    require_same_type({sum, node.input(8)});
    require_shape(node.input(8), {sum.dim(1)});
  }
  const auto biased = [&](const Indices& i) {
    return node.has_input(8) ? sum(i) + node.input(8)(i[1]) : sum(i);
  };
  return {requantized(node, graph, sum.shape(), biased, channels,
                      everywhere(only_element(node.input(1))), per_axis(node, 4, channels, 0))};
}

}  // namespace

std::vector<Operator> quantization_operators() {
  return {
      {"ConvInteger", define_conv_integer},
      {"DequantizeLinear", define_dequantize_linear},
      {"DynamicQuantizeLinear", define_dynamic_quantize_linear},
      {"MatMulInteger", define_matmul_integer},
      {"QLinearConv", define_qlinear_conv},
      {"QLinearMatMul", define_qlinear_matmul},
      {"QuantizeLinear", define_quantize_linear},
  };
}

}  // namespace hone
