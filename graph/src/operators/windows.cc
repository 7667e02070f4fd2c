// Operators that slide a window over the spatial dimensions of [batch, channels, ...].
#include <algorithm>

#include "hone/ir/simplify.h"
#include "operators/operator.h"

namespace hone {
namespace {

/// How a window moves along one spatial dimension.
struct Slide {
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr before;  // padding
  Expr steps;   // the result's extent
  Expr reach;   // the padded elements that the windows span
};

/// A list with `count` values of at least `least`, all of which are `least` if it is absent.
Ints window_attribute(const Node& node, std::string_view name, size_t count, int64_t least) {
  constexpr int64_t most = int64_t{1} << 20;
  Ints values = node.get(name, Ints(count, least));
  require(values.size() == count, "expected {} values in {}, got {}", count, name, values.size());
  for (const int64_t value : values) {
    require(least <= value && value <= most, "{} must be from {} to {}, got {}", name, least, most,
            value);
  }
  return values;
}

class Window {
 public:
  Window(const Node& node, const Tensor& x, const Shape& kernel) : x_(x) {
    const size_t rank = kernel.size();
    const Ints strides = window_attribute(node, "strides", rank, 1);
    const Ints dilations = window_attribute(node, "dilations", rank, 1);
    Ints pads = window_attribute(node, "pads", 2 * rank, 0);
    const auto mode = node.get<std::string>("auto_pad", "NOTSET");
    const bool same = mode == "SAME_UPPER" || mode == "SAME_LOWER";
    require(same || mode == "VALID" || mode == "NOTSET" || mode.empty(), "unknown auto_pad '{}'",
            mode);
    if (mode == "VALID") pads.assign(pads.size(), 0);
    for (size_t dim = 0; dim < rank; ++dim) {
      const Expr& size = x.dim(dim + 2);
      const int64_t stride = strides[dim];
      const Expr span = (kernel[dim] - 1) * dilations[dim] + 1;
      Expr before = pads[dim];
      const Expr room = size + before + pads[rank + dim] - span;
      Expr steps = room / stride + 1;
      if (same) {
        steps = ceil_div(size, stride);
        const Expr total = maximum((steps - 1) * stride + span - size, 0);
        before = (mode == "SAME_LOWER" ? total + 1 : total) / 2;
      } else if (node.flag("ceil_mode")) {  // but no window starts in the padding at the end
        steps = minimum(ceil_div(room, stride) + 1, ceil_div(size + before, stride));
      }
      require(!can_prove(steps < 1) && !can_prove(span < 1),
              "a window of {} does not fit the shape {}", kernel, x.shape());
      slides_.push_back({stride, dilations[dim], simplify(before), simplify(steps),
                         simplify((steps - 1) * stride + span)});
    }
  }

  [[nodiscard]] Shape result_shape(const Expr& channels) const {
    Shape shape{x_.dim(0), channels};
    for (const Slide& slide : slides_) shape.push_back(slide.steps);
    return shape;
  }

  /// The indices into `padded` of element `k` of the window whose result is at `i`.
  [[nodiscard]] Indices at(Indices i, const Indices& k) const {
    for (size_t dim = 0; dim < slides_.size(); ++dim) {
      i[dim + 2] = i[dim + 2] * slides_[dim].stride + k[dim] * slides_[dim].dilation;
    }
    return i;
  }

  /// Indices into the input, from those into `padded`.
  [[nodiscard]] Indices unpadded(Indices i) const {
    for (size_t dim = 0; dim < slides_.size(); ++dim) i[dim + 2] = i[dim + 2] - slides_[dim].before;
    return i;
  }

  /// Whether indices into `padded` miss the padding. Sides that have none are not tested.
  [[nodiscard]] Expr is_inside(const Indices& i) const {
    Expr inside = boolean(true);
    for (size_t dim = 0; dim < slides_.size(); ++dim) {
      const Slide& slide = slides_[dim];
      const Expr end = slide.before + x_.dim(dim + 2);
      if (slide.before.as_int() != 0) inside = inside && slide.before <= i[dim + 2];
      if (!can_prove(slide.reach <= end)) inside = inside && i[dim + 2] < end;
    }
    return inside;
  }

  /// The input, surrounded by as much of `fill` as the windows reach.
  Tensor padded(GraphBuilder& graph, const Expr& fill) const {
    Shape shape = slice(x_.shape(), 0, 2);
    for (const Slide& slide : slides_) shape.push_back(slide.reach);
    if (can_prove(is_inside(as_indices(make_axes("i", shape))))) return x_;
    return graph.compute(
        shape, [&](const Indices& i) { return select(is_inside(i), x_(unpadded(i)), fill); });
  }

 private:
  Tensor x_;
  std::vector<Slide> slides_;
};

DimOrder channels_last(size_t rank) {
  DimOrder order = onnx_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Tensors define_conv(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floats({x, w});
  const auto groups = node.get<int64_t>("group", 1);
  require(x.rank() >= 3 && w.rank() == x.rank() && groups >= 1 && can_prove(w.dim(0) >= groups) &&
              provably_equal(w.dim(0) % groups, 0) && provably_equal(x.dim(1), w.dim(1) * groups),
          "cannot convolve the shape {} with weights {} in {} group(s)", x.shape(), w.shape(),
          groups);
  const Shape kernel = slice(w.shape(), 2);
  if (const auto* declared = node.find<Ints>("kernel_shape")) {
    require(Shape(declared->begin(), declared->end()) == kernel,
            "its kernel_shape does not match the weights {}", w.shape());
  }
  if (node.has_input(2)) {
    require_floats({x, node.input(2)});
    require(node.input(2).shape() == Shape{w.dim(0)}, "expected a bias of shape [{}], got {}",
            w.dim(0), node.input(2).shape());
  }

  const Window window(node, x, kernel);
  const Tensor padded = window.padded(graph, constant(x.type(), 0.0));
  const auto term = [&](const Indices& i, const Indices& k) {
    Indices place = window.at(i, slice(k, 1));
    place[1] = groups == 1 ? k[0] : i[1] / (w.dim(0) / groups) * w.dim(1) + k[0];
    return widen(padded(place)) * widen(w(concat({i[1]}, k)));
  };
  const Tensor sum = graph.reduce(window.result_shape(w.dim(0)), Reducer::Sum, slice(w.shape(), 1),
                                  term, channels_last(x.rank()));
  return {graph.compute(sum.shape(), [&](const Indices& i) {
    return cast(x.type(), node.has_input(2) ? sum(i) + widen(node.input(2)(i[1])) : sum(i));
  })};
}

/// Where in the whole of `x` each of `maxima` first occurs in its window.
Tensor positions_of(const Tensor& maxima, const Node& node, const Window& window,
                    const Shape& kernel, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Expr none = identity(Reducer::Min, DType::I64);
  Tensor first =
      graph.reduce(maxima.shape(), Reducer::Min, kernel, [&](const Indices& i, const Indices& k) {
        const Indices place = window.unpadded(window.at(i, k));
        const Expr value = widen(x(place));
        const Expr found = equal(value, maxima(i)) || not_equal(value, value);
        return select(window.is_inside(window.at(i, k)),
                      select(found, cast(DType::I64, flatten(place, x.shape())), none), none);
      });
  if (!node.flag("storage_order") || is_empty(x.shape())) return first;
  DimOrder column_major = onnx_order(x.rank());
  std::reverse(column_major.begin() + 2, column_major.end());
  return graph.compute(first.shape(), [&](const Indices& i) {
    const Indices place = unflatten(cast(DType::Index, first(i)), x.shape());
    return cast(DType::I64,
                flatten(permuted(place, column_major), permuted(x.shape(), column_major)));
  });
}

Tensors define_max_pool(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  require(x.rank() >= 3, "expected the shape [batch, channels, length, ...], got {}", x.shape());
  require(node.find<Ints>("kernel_shape") != nullptr, "it has no kernel_shape");
  const Ints sizes = window_attribute(node, "kernel_shape", x.rank() - 2, 1);
  const Shape kernel(sizes.begin(), sizes.end());

  const Window window(node, x, kernel);
  const Tensor padded = window.padded(graph, identity(Reducer::Max, x.type()));
  const Tensor maxima = graph.reduce(
      window.result_shape(x.dim(1)), Reducer::Max, kernel,
      [&](const Indices& i, const Indices& k) { return widen(padded(window.at(i, k))); });
  const Tensor y =
      graph.compute(maxima.shape(), [&](const Indices& i) { return cast(x.type(), maxima(i)); });
  if (!node.has_output(1)) return {y};
  return {y, positions_of(maxima, node, window, kernel, graph)};
}

}  // namespace

std::vector<Operator> window_operators() {
  return {
      {"Conv", 3, define_conv},
      {"MaxPool", 1, define_max_pool},
  };
}

}  // namespace hone
