// Convolutions. A transposed one is an ordinary one with a channel for each phase of the stride.
#include <algorithm>

#include "hone/ir/simplify.h"
#include "operators/products.h"
#include "operators/window.h"

namespace hone {
namespace {

DimOrder channels_last(size_t rank) {
  DimOrder order = onnx_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// The groups, into which the first dimension of the weights `w` divides.
int64_t checked_groups(const Node& node, const Tensor& x, const Shape& w, bool transposed) {
  const auto groups = node.get<int64_t>("group", 1);
  constexpr auto message = "cannot convolve the shape {} with weights {} in {} group(s)";
  require(x.rank() >= 3 && w.size() == x.rank() && groups >= 1 && can_prove(w[0] >= groups) &&
              provably_equal(w[0] % groups, 0),
          message, x.shape(), w, groups);
  require_equal(x.dim(1), transposed ? w[0] : w[1] * groups, message, x.shape(), w, groups);
  if (const auto* declared = node.find<Ints>("kernel_shape")) {
    require(Shape(declared->begin(), declared->end()) == slice(w, 2),
            "its kernel_shape does not match the weights {}", w);
  }
  return groups;
}

Tensor convolve(GraphBuilder& graph, const Window& window, const Shape& w, int64_t groups,
                const Expr& fill, const ConvolutionTerm& term) {
  const Tensor padded = window.padded(graph, fill);
  const auto product = [&](const Indices& i, const Indices& k) {
    const Expr channel = groups == 1 ? k[0] : i[1] / (w[0] / groups) * w[1] + k[0];
    return term(padded(with(window.at(i, slice(k, 1)), 1, channel)), concat({i[1]}, k));
  };
  return graph.reduce(window.result_shape(w[0]), Reducer::Sum, slice(w, 1), product,
                      channels_last(w.size()));
}

ConvolutionTerm times(const Tensor& w) {
  return [w](const Expr& element, const Indices& i) { return widen(element) * widen(w(i)); };
}

/// The node's result: `sum` over `shape`, plus the bias if there is one.
Tensor with_bias(const Node& node, GraphBuilder& graph, const Shape& shape, const Formula& sum) {
  if (node.has_input(2)) {
    require_same_type({node.input(0), node.input(2)});
    require_shape(node.input(2), {shape[1]});
  }
  return graph.compute(shape, [&](const Indices& i) {
    return cast(node.input(0).type(),
                node.has_input(2) ? sum(i) + widen(node.input(2)(i[1])) : sum(i));
  });
}

Tensors define_conv(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  const Tensor sum = convolution(node, graph, x, w.shape(), constant(x.type(), 0.0), times(w));
  return {with_bias(node, graph, sum.shape(), widened(sum))};
}

/// One spatial dimension of a transposed convolution. Element `o` of the result has the phase
/// `(o + cropped) % stride`, and meets only every `stride`th element of the dilated kernel.
struct Spread {
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr span;     // of the dilated kernel
  Expr taps;     // the most elements of it that one phase meets
  Expr cropped;  // from the front of the whole result
  Expr size;     // of the result
};

std::vector<Spread> spreads_of(const Node& node) {
  const Tensor& x = node.input(0);
  const size_t rank = x.rank() - 2;
  const WindowAttributes attributes(node, rank);
  const Ints extra = window_attribute(node, "output_padding", rank, 0);
  const auto* sizes = node.find<Ints>("output_shape");
  require(sizes == nullptr || sizes->size() == rank || sizes->size() == x.rank(),
          "expected {} values in output_shape", rank);
  std::vector<Spread> spreads;
  for (size_t dim = 0; dim < rank; ++dim) {
    const int64_t stride = attributes.strides[dim];
    const int64_t dilation = attributes.dilations[dim];
    const Expr span = (node.input(1).dim(dim + 2) - 1) * dilation + 1;
    const Expr whole = (x.dim(dim + 2) - 1) * stride + span + extra[dim];
    Expr cropped = attributes.pads[dim];
    Expr size = whole - cropped - attributes.pads[rank + dim];
    if (sizes != nullptr || attributes.same_upper || attributes.same_lower) {
      size = sizes != nullptr ? (*sizes)[sizes->size() - rank + dim] : x.dim(dim + 2) * stride;
      cropped = (maximum(whole - size, 0) + (attributes.same_upper ? 0 : 1)) / 2;
    }
    require(!can_prove(size < 1) && !can_prove(span < 1), "its result would be empty");
    spreads.push_back({stride, dilation, span, ceil_div(span, stride), simplify(cropped), size});
  }
  return spreads;
}

/// The weights of the ordinary convolution, whose filters are [group, phases..., channel].
Tensor phase_weights(GraphBuilder& graph, const Tensor& w, const std::vector<Spread>& spreads,
                     const Shape& filters) {
  Shape shape{element_count(filters), w.dim(0) / filters[0]};
  for (const Spread& spread : spreads) shape.push_back(spread.taps);
  return graph.compute(shape, [&](const Indices& i) {
    const Indices filter = unflatten(i[0], filters);
    Indices place{filter[0] * shape[1] + i[1], filter.back()};
    Expr exists = boolean(true);
    for (size_t dim = 0; dim < spreads.size(); ++dim) {
      const Spread& spread = spreads[dim];
      const Expr tap = filter[dim + 1] + (spread.taps - 1 - i[dim + 2]) * spread.stride;
      exists = exists && tap < spread.span && equal(tap % spread.dilation, 0);
      place.push_back(tap / spread.dilation);
    }
    return select(exists, w(place), constant(w.type(), 0.0));
  });
}

Tensors define_conv_transpose(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  const int64_t groups = checked_groups(node, x, w.shape(), true);
  require(!is_empty(w.shape()), "its weights {} are empty", w.shape());
  const std::vector<Spread> spreads = spreads_of(node);
  Shape filters{groups};
  Shape shape{x.dim(0), w.dim(1) * groups};
  std::vector<Slide> slides;
  for (const Spread& spread : spreads) {
    filters.emplace_back(spread.stride);
    shape.push_back(spread.size);
    const Expr steps = simplify(ceil_div(spread.cropped + spread.size, spread.stride));
    slides.push_back({.before = spread.taps - 1, .steps = steps, .reach = steps + spread.taps - 1});
  }
  filters.push_back(w.dim(1));

  const Tensor weights = phase_weights(graph, w, spreads, filters);
  const Tensor sum = convolve(graph, Window(x, slides), weights.shape(), groups,
                              constant(x.type(), 0.0), times(weights));
  return {with_bias(node, graph, shape, [&](Indices i) {
    Indices filter{i[1] / w.dim(1)};
    for (size_t dim = 0; dim < spreads.size(); ++dim) {
      const Expr position = i[dim + 2] + spreads[dim].cropped;
      filter.push_back(position % spreads[dim].stride);
      i[dim + 2] = position / spreads[dim].stride;
    }
    filter.push_back(i[1] % w.dim(1));
    return sum(with(i, 1, flatten(filter, filters)));
  })};
}

}  // namespace

Tensor convolution(const Node& node, GraphBuilder& graph, const Tensor& x, const Shape& w,
                   const Expr& fill, const ConvolutionTerm& term) {
  const int64_t groups = checked_groups(node, x, w, false);
  return convolve(graph, Window(node, x, slice(w, 2)), w, groups, fill, term);
}

std::vector<Operator> convolution_operators() {
  return {
      {"Conv", 3, define_conv},
      {"ConvTranspose", 3, define_conv_transpose},
  };
}

}  // namespace hone
