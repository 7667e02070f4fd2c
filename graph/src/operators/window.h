#pragma once
#include "operators/operator.h"

namespace hone {

/// How a window moves along one spatial dimension.
struct Slide {
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr before, after;  // padding
  Expr steps;          // the result's extent
  Expr reach;          // the padded elements that the windows span
};

/// A list with `count` values of at least `least`, all of which are `least` if it is absent.
Ints window_attribute(const Node& node, std::string_view name, size_t count, int64_t least);

/// The attributes that place a window along `rank` dimensions.
struct WindowAttributes {
  WindowAttributes(const Node& node, size_t rank);

  Ints strides, dilations;
  Ints pads;  // before every dimension, then after every one
  bool same_upper = false;
  bool same_lower = false;
};

/// A window that slides over the spatial dimensions of [batch, channels, ...].
class Window {
 public:
  Window(Tensor x, std::vector<Slide> slides) : x_(std::move(x)), slides_(std::move(slides)) {}
  /// Moves as the attributes of a convolution or a pool say.
  Window(const Node& node, const Tensor& x, const Shape& kernel, bool ceil_mode = false);

  [[nodiscard]] Shape result_shape(const Expr& channels) const;
  /// The indices into `padded` of element `k` of the window whose result is at `i`.
  [[nodiscard]] Indices at(Indices i, const Indices& k) const;
  /// Indices into the input, from those into `padded`.
  [[nodiscard]] Indices unpadded(Indices i) const;
  /// Whether indices into `padded` miss the padding. Sides that have none are not tested.
  [[nodiscard]] Expr is_inside(const Indices& i) const;
  /// Whether they stay within the padding that was asked for, which `ceil_mode` can overhang.
  [[nodiscard]] Expr is_within_padding(const Indices& i) const;
  /// The input, surrounded by as much of `fill` as the windows reach.
  Tensor padded(GraphBuilder& graph, const Expr& fill) const;

 private:
  Tensor x_;
  std::vector<Slide> slides_;
};

}  // namespace hone
