// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "hone/ir/simplify.h"
#include "operators/elementary.h"
#include "operators/fourier.h"

namespace hone {
namespace {

/// The one integer of input `position`, which decides a shape.
Expr size_in(const Node& node, size_t position, GraphBuilder& graph) {
  const Shape sizes = extents_in(node.input(position), graph);
  require(sizes.size() == 1, "expected one value in '{}', got {}", node.input(position).name(),
          sizes.size());
  return sizes.front();
}

/// 1 for real numbers, and 2 for complex ones.
int parts_of(const Tensor& x) {
  require_floats({x});
  const int64_t parts = x.rank() >= 2 ? x.shape().back().as_int().value_or(0) : 0;
  require(parts == 1 || parts == 2, "expected the shape [..., length, 1 or 2], got {}", x.shape());
  return static_cast<int>(parts);
}

/// The axis was an attribute until opset 20.
size_t transformed_axis(const Node& node, GraphBuilder& graph) {
  int64_t axis = node.opset() < 20 ? node.get<int64_t>("axis", 1) : -2;
  if (node.opset() >= 20 && node.has_input(2)) {
    const Ints axes = integers_in(node.input(2), graph);
    require(axes.size() == 1, "expected one axis, got {}", axes.size());
    axis = axes.front();
  }
  const size_t rank = node.input(0).rank();
  require(checked_axis(axis, rank) + 1 < rank, "axis {} is that of the real and imaginary parts",
          axis);
  return checked_axis(axis, rank);
}

Tensors define_dft(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const int parts = parts_of(x);
  const size_t axis = transformed_axis(node, graph);
  const bool is_inverse = node.flag("inverse");
  const bool is_onesided = node.flag("onesided");
  const bool is_mirrored = is_inverse && is_onesided;
  require(!is_onesided || parts == (is_inverse ? 2 : 1), "a one-sided {} takes {} numbers",
          is_inverse ? "inverse" : "transform", is_inverse ? "complex" : "real");
  const Expr& given = x.dim(axis);
  const Expr length =
      node.has_input(1) ? size_in(node, 1, graph) : simplify(is_mirrored ? 2 * given - 2 : given);
  graph.assumptions().assume_at_most(1, length);

  const DType type = widen(x.type());
  const auto row_of = [&](const Indices& i) {
    return concat(slice(i, 0, axis), slice(i, axis + 1, x.rank() - 1));
  };
  const auto element = [&](const Indices& row, const Expr& position, const Expr& part) {
    // The upper half of a real signal's spectrum is the conjugate of the lower half.
    const Expr from = is_mirrored ? minimum(position, length - position) : position;
    const Expr value = widen(
        select(from < given,
               x(concat(concat(slice(row, 0, axis), {from}), concat(slice(row, axis), {part}))),
               constant(x.type(), 0.0)));
    return is_mirrored ? select(from < position && part > 0, -value, value) : value;
  };
  const Spectrum wanted{is_inverse ? 1 : -1, is_onesided && !is_inverse ? length / 2 + 1 : length,
                        is_mirrored ? 1 : 2};
  const Signal y =
      fourier_transform(graph, {row_of(x.shape()), length, parts, element}, type, wanted);
  const Shape shape = with(with(x.shape(), axis, wanted.length), x.rank() - 1, wanted.parts);
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr value = y.at(row_of(i), i[axis], i.back());
    return cast(x.type(), is_inverse ? value / cast(type, length) : value);
  })};
}

Tensors define_stft(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const int parts = parts_of(x);
  require(x.rank() == 3, "expected the shape [batch, length, 1 or 2], got {}", x.shape());
  const Expr step = size_in(node, 1, graph);
  Expr length = node.has_input(3) ? size_in(node, 3, graph) : x.dim(1);
  if (node.has_input(2)) {
    const Tensor& window = node.input(2);
    require_same_type({x, window});
    require(window.rank() == 1, "expected a window of one dimension, got {}", window.shape());
    length =
        node.has_input(3) ? graph.assumptions().assume_equal(window.dim(0), length) : window.dim(0);
  }
  graph.assumptions().assume_at_most(1, step);
  graph.assumptions().assume_at_most(1, length);
  graph.assumptions().assume_at_most(length, x.dim(1));

  const Shape frames{x.dim(0), (x.dim(1) - length) / step + 1};
  const auto element = [&](const Indices& frame, const Expr& position, const Expr& part) {
    const Expr value = widen(x(frame[0], frame[1] * step + position, part));
    return node.has_input(2) ? value * widen(node.input(2)(position)) : value;
  };
  const Spectrum wanted{-1, node.flag("onesided", true) ? length / 2 + 1 : length};
  const Signal y =
      fourier_transform(graph, {frames, length, parts, element}, widen(x.type()), wanted);
  return {graph.compute(concat(frames, {wanted.length, 2}), [&](const Indices& i) {
    return cast(x.type(), y.at(slice(i, 0, 2), i[2], i[3]));
  })};
}

/// The window whose element at the angle t is the sum of `weights[m] * cos(m * t)`.
Tensors cosine_window(const Node& node, GraphBuilder& graph, const std::vector<double>& weights) {
  const Expr size = size_in(node, 0, graph);
  const Expr period = node.flag("periodic", true) ? size : size - 1;
  const DType result = node.type("output_datatype", DType::F32);
  const DType type = result == DType::F64 ? result : DType::F32;
  return {graph.compute({size}, [&](const Indices& i) {
    const Expr turns = cast(type, i[0]) / cast(type, period);
    Expr sum = constant(type, weights[0]);
    for (size_t m = 1; m < weights.size(); ++m) {
      const Expr angle = turns * constant(type, 2 * std::numbers::pi * static_cast<double>(m));
      sum = sum + constant(type, weights[m]) * unary(UnaryOp::Cos, angle);
    }
    return cast(result, sum);
  })};
}

Tensors define_blackman_window(const Node& node, GraphBuilder& graph) {
  return cosine_window(node, graph, {0.42, -0.5, 0.08});
}

Tensors define_hamming_window(const Node& node, GraphBuilder& graph) {
  if (node.opset() < 29) return cosine_window(node, graph, {25.0 / 46, -21.0 / 46});
  return cosine_window(node, graph,
                       {node.get("alpha", double{0.54F}), -node.get("beta", double{0.46F})});
}

Tensors define_hann_window(const Node& node, GraphBuilder& graph) {
  return cosine_window(node, graph, {0.5, -0.5});
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins of the spectrum.
Tensors define_mel_weight_matrix(const Node& node, GraphBuilder& graph) {
  const Expr bands = size_in(node, 0, graph);
  const Expr length = size_in(node, 1, graph);
  require_floats({node.input(3), node.input(4)});
  const auto number = [&](size_t position) {
    return cast(DType::F64, only_element(node.input(position)));
  };
  const Tensor corners = graph.compute({bands + 2}, [&](const Indices& i) {
    // The scale's constant factor would only cancel.
    const Expr knee = constant(DType::F64, 700.0);
    const Expr low = log_one_plus(number(3) / knee);
    const Expr step = (log_one_plus(number(4) / knee) - low) / cast(DType::F64, bands + 2);
    const Expr power = unary(UnaryOp::Exp, low + cast(DType::F64, i[0]) * step);
    const Expr hertz = select(i[0] > 0, knee * power - knee, number(3));
    return unary(UnaryOp::Floor, cast(DType::F64, length + 1) * hertz / number(2));
  });
  const DType type = node.type("output_datatype", DType::F32);
  return {graph.compute({length / 2 + 1, bands}, [&](const Indices& i) {
    const Expr bin = cast(DType::F64, i[0]);
    const Expr peak = corners(i[1] + 1);
    const Expr foot = select(bin < peak, corners(i[1]), corners(i[1] + 2));
    const Expr slope = (bin - foot) / (peak - foot);
    const Expr is_covered = corners(i[1]) < bin && bin < corners(i[1] + 2);
    return cast(type,
                select(equal(bin, peak), like(bin, 1), select(is_covered, slope, like(bin, 0))));
  })};
}

}  // namespace

std::vector<Operator> signal_operators() {
  return {
      {"BlackmanWindow", define_blackman_window},    {"DFT", define_dft},
      {"HammingWindow", define_hamming_window},      {"HannWindow", define_hann_window},
      {"MelWeightMatrix", define_mel_weight_matrix}, {"STFT", define_stft},
  };
}

}  // namespace hone
