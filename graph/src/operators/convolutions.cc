// Convolutions, and transposed ones.
#include <algorithm>
#include <numeric>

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

/// One spatial dimension of a transposed convolution. Element `j` of the input and element `k` of
/// the kernel add to element `j * stride + k * dilation - cropped` of the result.
struct Spread {
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr input, kernel, size;  // extents, the last of the result
  Expr cropped;

  /// How far apart the elements of the kernel are that add to one result.
  [[nodiscard]] int64_t period() const { return stride / std::gcd(stride, dilation); }
  /// The most terms that a result has.
  [[nodiscard]] Expr terms() const { return ceil_div(kernel, period()); }

  struct Term {
    Expr exists, j, k;
  };

  /// Term `number` of element `i` of the result.
  [[nodiscard]] Term term(const Expr& i, const Expr& number) const {
    // The first `k` solves `k * dilation = position`, modulo the stride.
    const int64_t common = stride / period();
    int64_t inverse = 0;
    while ((inverse * dilation - common) % stride != 0) ++inverse;
    const Expr position = i + cropped;
    const Expr first = position / common * inverse % period();
    const Expr j = position / stride - first * dilation / stride - number * (dilation / common);
    const Expr k = first + number * period();
    return {equal(position % common, 0) && k < kernel && 0 <= j && j < input, j, k};
  }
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
    spreads.push_back(
        {stride, dilation, x.dim(dim + 2), node.input(1).dim(dim + 2), size, simplify(cropped)});
  }
  return spreads;
}

/// First one product over the channels, for each element of the input and each of the kernel. Each
/// result then adds up those that land on it. No zero is multiplied, so no NaN spreads.
Tensors define_conv_transpose(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  const int64_t groups = checked_groups(node, x, w.shape(), true);
  require(!is_empty(w.shape()), "its weights {} are empty", w.shape());
  const std::vector<Spread> spreads = spreads_of(node);
  const size_t rank = x.rank();
  const Expr depth = w.dim(0) / groups;

  // [batch, input..., kernel..., channel]
  const Shape spread_out = concat(concat({x.dim(0)}, slice(x.shape(), 2)),
                                  concat(slice(w.shape(), 2), {w.dim(1) * groups}));
  const auto product = [&](const Indices& i, const Indices& k) {
    const Expr channel = i.back() / w.dim(1) * depth + k[0];
    return widen(x(concat({i[0], channel}, slice(i, 1, rank - 1)))) *
           widen(w(concat({channel, i.back() % w.dim(1)}, slice(i, rank - 1, i.size() - 1))));
  };
  // A product with one term is cheaper to work out where it is needed than to store.
  const Formula products =
      is_unit(depth)
          ? Formula([&](const Indices& i) { return product(i, {0}); })
          : graph.reduce(spread_out, Reducer::Sum, {depth}, product, onnx_order(spread_out.size()));

  Shape shape{x.dim(0), spread_out.back()};
  Shape terms;
  for (const Spread& spread : spreads) {
    shape.push_back(spread.size);
    terms.push_back(spread.terms());
  }
  const auto landing = [&](const Indices& i, const Indices& numbers) {
    Expr exists = boolean(true);
    Indices j{i[0]};
    Indices k;
    for (size_t dim = 0; dim < spreads.size(); ++dim) {
      const Spread::Term term = spreads[dim].term(i[dim + 2], numbers[dim]);
      exists = exists && term.exists;
      j.push_back(term.j);
      k.push_back(term.k);
    }
    return select(exists, products(concat(concat(j, k), {i[1]})), constant(widen(x.type()), 0.0));
  };
  const Tensor sum = graph.reduce(shape, Reducer::Sum, terms, landing, channels_last(rank));
  return {with_bias(node, graph, shape, sum)};
}

}  // namespace

Tensor convolution(const Node& node, GraphBuilder& graph, const Tensor& x, const Shape& w,
                   const Expr& fill, const ConvolutionTerm& term) {
  const int64_t groups = checked_groups(node, x, w, false);
  return convolve(graph, Window(node, x, slice(w, 2)), w, groups, fill, term);
}

std::vector<Operator> convolution_operators() {
  return {
      {"Conv", define_conv},
      {"ConvTranspose", define_conv_transpose},
  };
}

}  // namespace hone
