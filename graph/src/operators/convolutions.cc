// Convolutions, and transposed ones.
#include "operators/convolutions.h"

#include <algorithm>
#include <numeric>

#include "hone/ir/simplify.h"
#include "operators/elementwise.h"
#include "operators/products.h"
#include "operators/views.h"
#include "operators/window.h"

namespace hone {
namespace {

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

Tensors define_conv(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  const Tensor sum = convolution(node, graph, x, w.shape(), constant(x.type(), 0.0), times(w));
  return {with_bias(node, 2, graph, sum.shape(), widened(sum))};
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

/// For each element of [batch, channels, ...], the sum of the `pieces` that land on it. Those are
/// indexed by [batch, input..., kernel..., channel].
Tensor landed(GraphBuilder& graph, const Expr& batch, const Expr& channels,
              const std::vector<Spread>& spreads, const Formula& pieces) {
  Shape shape{batch, channels};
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
    const Expr piece = pieces(concat(concat(j, k), {i[1]}));
    return select(exists, piece, like(piece, 0));
  };
  return graph.reduce(shape, Reducer::Sum, terms, landing, channels_last(shape.size()));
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

  const Tensor sum = landed(graph, x.dim(0), spread_out.back(), spreads, products);
  return {with_bias(node, 2, graph, sum.shape(), sum)};
}

Tensors define_col2im(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  const Shape image = extents_in(node.input(1), graph);
  const Shape block = extents_in(node.input(2), graph);
  require(x.rank() == 3 && image.size() == block.size(),
          "cannot lay the shape {} over an image of {} in blocks of {}", x.shape(), image, block);
  const size_t rank = image.size();
  const WindowAttributes attributes(node, rank);
  std::vector<Spread> spreads;
  Shape blocks;
  for (size_t dim = 0; dim < rank; ++dim) {
    const int64_t stride = attributes.strides[dim];
    const int64_t dilation = attributes.dilations[dim];
    const Expr padded = image[dim] + attributes.pads[dim] + attributes.pads[rank + dim];
    blocks.push_back(simplify((padded - (block[dim] - 1) * dilation - 1) / stride + 1));
    graph.assumptions().assume_at_most(1, block[dim]);
    graph.assumptions().assume_at_most(1, blocks[dim]);
    spreads.push_back(
        {stride, dilation, blocks[dim], block[dim], image[dim], attributes.pads[dim]});
  }
  const Expr channels = simplify(x.dim(1) / element_count(block));
  graph.assumptions().assume_equal(x.dim(1), channels * element_count(block));
  graph.assumptions().assume_equal(x.dim(2), element_count(blocks));
  const Tensor sum = landed(graph, x.dim(0), channels, spreads, [&](const Indices& i) {
    const Indices row = concat({i.back()}, slice(i, rank + 1, 2 * rank + 1));
    return widen(
        x(i[0], flatten(row, concat({channels}, block)), flatten(slice(i, 1, rank + 1), blocks)));
  });
  return {converted(graph, sum, x.type())};
}

/// A depthwise convolution of the input after its history, and the history for the next call.
Tensors define_causal_conv_with_state(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  require(x.rank() == 3 && w.rank() == 3, "cannot convolve the shape {} with weights {}", x.shape(),
          w.shape());
  require_shape(w, {x.dim(1), 1, w.dim(2)});
  graph.assumptions().assume_at_most(1, w.dim(2));
  const int64_t dilation = node.opset() < 29 ? 1 : node.get<int64_t>("dilation", 1);
  require(dilation >= 1, "its dilation must be at least 1, got {}", dilation);
  const Shape state = with(x.shape(), 2, simplify((w.dim(2) - 1) * dilation));
  if (node.has_input(3)) {
    require_same_type({x, node.input(3)});
    require_shape(node.input(3), state);
  }
  const auto joined = [&](const Indices& i, const Expr& time) {
    const Expr past = node.has_input(3) ? node.input(3)(with(i, 2, time)) : constant(x.type(), 0.0);
    return select(time < state[2], past, x(with(i, 2, time - state[2])));
  };
  const Tensor sum =
      graph.reduce(x.shape(), Reducer::Sum, {w.dim(2)}, [&](const Indices& i, const Indices& k) {
        return widen(joined(i, i[2] + k[0] * dilation)) * widen(w(i[1], 0, k[0]));
      });
  const Tensor z = with_bias(node, 2, graph, x.shape(), widened(sum));
  const auto silu = [](const Elements& v) {
    return v[0] / (like(v[0], 1) + unary(UnaryOp::Exp, -v[0]));
  };
  const bool is_plain = node.choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_plain ? z : map_numbers(graph, {z}, silu).front(),
          graph.compute(state, [&](const Indices& i) { return joined(i, i[2] + x.dim(2)); })};
}

}  // namespace

DimOrder channels_last(size_t rank) {
  DimOrder order = onnx_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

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

Tensor with_bias(const Node& node, size_t position, GraphBuilder& graph, const Shape& shape,
                 const Formula& sum) {
  if (node.has_input(position)) {
    require_same_type({node.input(0), node.input(position)});
    require_shape(node.input(position), {shape[1]});
  }
  return graph.compute(shape, [&](const Indices& i) {
    return cast(node.input(0).type(),
                node.has_input(position) ? sum(i) + widen(node.input(position)(i[1])) : sum(i));
  });
}

Tensor convolution(const Node& node, GraphBuilder& graph, const Tensor& x, const Shape& w,
                   const Expr& fill, const ConvolutionTerm& term) {
  const int64_t groups = checked_groups(node, x, w, false);
  return convolve(graph, Window(node, x, slice(w, 2)), w, groups, fill, term);
}

std::vector<Operator> convolution_operators() {
  return {
      {"CausalConvWithState", define_causal_conv_with_state},
      {"Col2Im", define_col2im},
      {"Conv", define_conv},
      {"ConvTranspose", define_conv_transpose},
  };
}

}  // namespace hone
