// Operators that read an image between its pixels, at coordinates that are computed.
//
// Each first makes a table for every spatial axis, of the pixels that a sample reads and of their
// weights. All channels share those.
#include <cmath>

#include "operators/convolutions.h"
#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/window.h"

namespace hone {
namespace {

/// A pixel that a sample reads along one axis. One outside the image counts as 0.
struct Tap {
  Expr position;
  Expr weight;
};

/// A table of taps, whose last dimension counts those of one sample.
class Taps {
 public:
  Taps(GraphBuilder& graph, const Shape& shape, const std::function<Tap(const Indices&)>& tap)
      : positions_(graph.compute(
            shape, [&](const Indices& i) { return cast(DType::I32, tap(i).position); })),
        weights_(graph.compute(shape, [&](const Indices& i) { return tap(i).weight; })) {}

  Tap operator()(const Indices& i) const {
    return {cast(DType::Index, positions_(i)), weights_(i)};
  }

 private:
  Tensor positions_, weights_;
};

/// The element of `x` that `taps` name in the image at `plane`, or 0 if there is none.
Expr pixel(const Tensor& x, Indices plane, const std::vector<Tap>& taps) {
  Expr inside = boolean(true);
  for (const Tap& tap : taps) {
    inside = inside && 0 <= tap.position && tap.position < x.dim(plane.size());
    plane.push_back(tap.position);
  }
  return select(inside, checked_load(x, plane), constant(x.type(), 0.0));
}

Expr weighted_pixel(const Tensor& x, const Indices& plane, const std::vector<Tap>& taps) {
  Expr weight = taps.front().weight;
  for (size_t dim = 1; dim < taps.size(); ++dim) weight = weight * taps[dim].weight;
  return weight * cast(weight.type(), pixel(x, plane, taps));
}

void require_image(const Tensor& x) {
  require(x.rank() >= 3, "expected the shape [batch, channels, length, ...], got {}", x.shape());
}

Expr floor(const Expr& x) { return unary(UnaryOp::Floor, x); }

/// Brings a coordinate so near the image that it fits an integer, yet all its taps stay outside.
Expr near_image(const Expr& at, const Expr& extent) {
  return minimum(maximum(at, like(at, -4)), cast(at.type(), extent + 3));
}

/// Tap 0 or 1 of a linear interpolation. A coordinate of NaN gives such weights.
Tap linear_tap(const Expr& at, const Expr& tap) {
  const Expr fraction = at - floor(at);
  return {cast(DType::Index, floor(at)) + tap, select(tap < 1, like(at, 1) - fraction, fraction)};
}

/// One of the four taps of Keys's cubic convolution.
Tap cubic_tap(const Expr& at, const Expr& tap) {
  constexpr double a = -0.75;
  const Expr d = unary(UnaryOp::Abs, (at - floor(at)) - cast(at.type(), tap - 1));
  const Expr inner = (like(d, a + 2) * d - like(d, a + 3)) * d * d + like(d, 1);
  const Expr outer = like(d, a) * (d - like(d, 1)) * square(d - like(d, 2));
  return {cast(DType::Index, floor(at)) + tap - 1, select(1 <= tap && tap <= 2, inner, outer)};
}

Tap nearest_tap(const Expr& at, const Expr& /*tap*/) {
  return {cast(DType::Index, unary(UnaryOp::Round, at)), select(is_nan(at), at, like(at, 1))};
}

/// How GridSample turns a coordinate in [-1, 1] into taps.
class GridRule {
 public:
  explicit GridRule(const Node& node)
      : padding_(node.choice("padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners_(node.flag("align_corners")) {
    const std::string mode = node.opset() < 20
                                 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                 : node.choice("mode", {"linear", "nearest", "cubic"});
    count_ = mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4;
  }

  [[nodiscard]] int count() const { return count_; }

  [[nodiscard]] Expr in_pixels(const Expr& given, const Expr& extent) const {
    const Expr shifted = given + like(given, 1);
    const Expr half = like(given, 0.5);
    const Expr last = cast(given.type(), extent - 1);
    const Expr at = aligns_corners_
                        ? shifted * half * last
                        : (shifted * cast(given.type(), extent) - like(given, 1)) * half;
    if (padding_ == "reflection") return at % cast(at.type(), period(extent));
    return near_image(at, extent);
  }

  [[nodiscard]] Tap tap(const Expr& at, const Expr& number, const Expr& extent) const {
    Tap tap = (count_ == 1 ? nearest_tap : count_ == 2 ? linear_tap : cubic_tap)(at, number);
    if (padding_ == "reflection") {
      const Expr phase = tap.position % period(extent);
      tap.position = minimum(phase, period(extent) - phase - (aligns_corners_ ? 0 : 1));
    }
    if (padding_ != "zeros") tap.position = minimum(maximum(tap.position, 0), extent - 1);
    return tap;
  }

 private:
  /// After how many pixels the reflections repeat.
  [[nodiscard]] Expr period(const Expr& extent) const {
    return 2 * maximum(aligns_corners_ ? extent - 1 : extent, 1);
  }

  std::string padding_;
  bool aligns_corners_;
  int count_;
};

Tensors define_grid_sample(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& grid = node.input(1);
  require_image(x);
  require_floats({grid});
  require(grid.rank() == x.rank(), "a grid of shape {} does not fit the shape {}", grid.shape(),
          x.shape());
  const size_t rank = x.rank() - 2;
  const Shape samples = concat({x.dim(0)}, slice(grid.shape(), 1, rank + 1));
  require_shape(grid, concat(samples, {rank}));
  const GridRule rule(node);
  const DType type = x.type() == DType::F64 ? x.type() : widen(grid.type());

  std::vector<Taps> tables;
  for (size_t dim = 0; dim < rank; ++dim) {
    const Expr& extent = x.dim(dim + 2);
    const Tensor at = graph.compute(samples, [&](const Indices& i) {
      return rule.in_pixels(cast(type, grid(concat(i, {rank - 1 - dim}))), extent);
    });
    tables.emplace_back(graph, concat(samples, {rule.count()}), [&](const Indices& i) {
      return rule.tap(at(slice(i, 0, rank + 1)), i.back(), extent);
    });
  }
  const auto term = [&](const Indices& i, const Indices& k) {
    std::vector<Tap> taps;
    taps.reserve(rank);
    for (size_t dim = 0; dim < rank; ++dim)
      taps.push_back(tables[dim](concat(concat({i[0]}, slice(i, 2)), {k[dim]})));
    // A wide integer would not survive being a float.
    const bool copies = rule.count() == 1 && !is_float(x.type());
    return copies ? pixel(x, slice(i, 0, 2), taps) : weighted_pixel(x, slice(i, 0, 2), taps);
  };
  const Shape shape = concat(slice(x.shape(), 0, 2), slice(samples, 1));
  return {converted(graph, graph.reduce(shape, Reducer::Sum, Shape(rank, rule.count()), term),
                    x.type())};
}

Tensors define_affine_grid(const Node& node, GraphBuilder& graph) {
  const Tensor& theta = node.input(0);
  require_floats({theta});
  const Shape size = extents_in(node.input(1), graph);
  require(size.size() == 4 || size.size() == 5, "expected a size of 4 or 5 extents, got {}", size);
  const size_t rank = size.size() - 2;
  require(theta.rank() == 3, "expected a batch of matrices, got the shape {}", theta.shape());
  require_shape(theta, {theta.dim(0), rank, rank + 1});
  graph.assumptions().assume_equal(theta.dim(0), size[0]);
  const DType type = widen(theta.type());
  const int corners = node.flag("align_corners") ? 1 : 0;
  const Shape shape = concat(concat({theta.dim(0)}, slice(size, 2)), {rank});
  return {graph.compute(shape, [&](const Indices& i) {
    Expr sum = widen(theta(i[0], i.back(), rank));
    for (size_t dim = 1; dim <= rank; ++dim) {
      const Expr at =
          cast(type, 2 * i[dim] + 1 - shape[dim]) / cast(type, maximum(shape[dim] - corners, 1));
      sum = sum + widen(theta(i[0], i.back(), rank - dim)) * at;
    }
    return cast(theta.type(), sum);
  })};
}

/// Samples every window into a row of a matrix, and multiplies that by the weights.
Tensors define_deform_conv(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  const Tensor& offsets = node.input(2);
  require_floats({x, w, offsets});
  const int64_t groups = checked_groups(node, x, w.shape(), false);
  const auto offset_groups = node.get<int64_t>("offset_group", 1);
  const Expr sharing = equal_part(x.dim(1), offset_groups, "offset groups");
  const size_t rank = x.rank() - 2;
  const Shape kernel = slice(w.shape(), 2);
  const Expr area = element_count(kernel);
  const Window window(node, x, kernel);
  require_shape(offsets, window.result_shape(offset_groups * area * rank));
  const Shape shape = window.result_shape(w.dim(0));

  // The samples are [batch, result..., kernel..., offset group], and `i` begins with one of them.
  const Shape samples =
      concat(concat({x.dim(0)}, slice(shape, 2)), concat(kernel, {offset_groups}));
  const size_t group = samples.size() - 1;
  const auto result_of = [&](const Indices& i) { return concat({i[0], 0}, slice(i, 1, rank + 1)); };
  const auto channel_of = [&](const Indices& i) {
    return i[group] * area + flatten(slice(i, rank + 1, group), kernel);
  };
  std::vector<Taps> tables;
  tables.reserve(rank);
  for (size_t dim = 0; dim < rank; ++dim) {
    tables.emplace_back(graph, concat(samples, {2}), [&](const Indices& i) {
      const Expr offset = widen(offsets(with(result_of(i), 1, channel_of(i) * rank + dim)));
      const Indices regular = window.unpadded(window.at(result_of(i), slice(i, rank + 1, group)));
      const Expr at = cast(offset.type(), regular[dim + 2]) + offset;
      Tap tap = linear_tap(near_image(at, x.dim(dim + 2)), i.back());
      if (dim == 0 && node.has_input(4)) {
        require_same_type({x, node.input(4)});
        require_shape(node.input(4), window.result_shape(offset_groups * area));
        tap.weight = tap.weight * widen(node.input(4)(with(result_of(i), 1, channel_of(i))));
      }
      return tap;
    });
  }
  const auto term = [&](const Indices& i, const Indices& k) {
    std::vector<Tap> taps;
    taps.reserve(rank);
    for (size_t dim = 0; dim < rank; ++dim)
      taps.push_back(tables[dim](concat(with(i, group, i[group] / sharing), {k[dim]})));
    return weighted_pixel(x, {i[0], i[group]}, taps);
  };
  const Tensor rows = graph.reduce(with(samples, group, x.dim(1)), Reducer::Sum, Shape(rank, 2),
                                   term, onnx_order(samples.size()));
  const auto product = [&](const Indices& i, const Indices& k) {
    const Expr channel = i[1] / (w.dim(0) / groups) * w.dim(1) + k[0];
    return rows(concat(concat({i[0]}, slice(i, 2)), concat(slice(k, 1), {channel}))) *
           widen(w(concat({i[1]}, k)));
  };
  const Tensor sum =
      graph.reduce(shape, Reducer::Sum, slice(w.shape(), 1), product, channels_last(x.rank()));
  return {with_bias(node, 3, graph, shape, widened(sum))};
}

/// The bins of RoiAlign along one axis.
class Bins {
 public:
  /// Axis `dim` is 0 for the height and 1 for the width.
  Bins(const Node& node, size_t dim)
      : count(node.get<int64_t>(dim == 0 ? "output_height" : "output_width", 1)),
        boxes_(node.input(1)),
        column_(1 - dim),
        extent_(node.input(0).dim(dim + 2)),
        scale_(node.get("spatial_scale", 1.0)),
        ratio_(node.get<int64_t>("sampling_ratio", 0)),
        is_shifted_(node.opset() >= 16 &&
                    node.choice("coordinate_transformation_mode",
                                {"half_pixel", "output_half_pixel"}) == "half_pixel") {
    require(count >= 1, "its output must have at least one bin along each axis, got {}", count);
    require(ratio_ >= 0, "its sampling_ratio is negative");
    slots = ratio_ > 0 ? Expr(ratio_) : adaptive_slots();
  }

  /// How many samples each bin of `box` has.
  [[nodiscard]] Expr samples(const Expr& box) const {
    const Expr width = bin_width(box);
    return ratio_ > 0 ? cast(width.type(), ratio_) : unary(UnaryOp::Ceil, width);
  }

  /// A tap of the sample in `slot`. Slots to spare repeat the last sample, or lie outside.
  [[nodiscard]] Tap tap(const Expr& box, const Expr& bin, const Expr& slot, const Expr& number,
                        bool repeats) const {
    const Expr width = bin_width(box);
    const DType type = width.type();
    const Expr zero = like(width, 0);
    const Expr last = samples(box) - like(width, 1);
    const Expr start = edge(box, 0) + cast(type, bin) * width;
    Expr sample = cast(type, slot);
    if (ratio_ == 0) {  // of the samples before the image, only the last few get slots
      const Expr before = floor((like(width, -1) - start) / width * samples(box)) - like(width, 2);
      sample = sample + maximum(minimum(before, last), zero);
    }
    if (repeats) sample = minimum(sample, last);
    const Expr at = start + (sample + like(width, 0.5)) * width / samples(box);
    const Expr is_outside =
        last < zero || sample > last || at < like(at, -1) || at > cast(type, extent_);
    const Tap inside = linear_tap(minimum(maximum(at, zero), cast(type, extent_ - 1)), number);
    return {select(is_outside, -1, minimum(inside.position, extent_ - 1)),
            select(is_outside, zero, inside.weight)};
  }

  int64_t count;
  /// The most samples that any bin needs to look at.
  Expr slots;

 private:
  [[nodiscard]] Expr edge(const Expr& box, size_t side) const {
    const Expr given = widen(boxes_(box, column_ + 2 * side));
    return given * like(given, scale_) - like(given, is_shifted_ ? 0.5 : 0);
  }

  [[nodiscard]] Expr bin_width(const Expr& box) const {
    const Expr size = edge(box, 1) - edge(box, 0);
    return (is_shifted_ ? size : maximum(size, like(size, 1))) / cast(size.type(), count);
  }

  /// Adaptive samples lie over half a pixel apart, so even a huge box has few within the image.
  [[nodiscard]] Expr adaptive_slots() const { return 2 * extent_ + 8; }

  Tensor boxes_;
  size_t column_;
  Expr extent_;
  double scale_;
  int64_t ratio_;
  bool is_shifted_;
};

/// As ONNX defines it, `max` takes the greatest weighted pixel, and not the greatest sample.
Tensors define_roi_align(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& images = node.input(2);
  require_floats({x, node.input(1)});
  require_indices(images);
  require(x.rank() == 4, "expected the shape [batch, channels, height, width], got {}", x.shape());
  require(images.rank() == 1, "expected a list of batch indices, got the shape {}", images.shape());
  require_shape(node.input(1), {images.dim(0), 4});
  const bool is_max = node.choice("mode", {"avg", "max"}) == "max";
  const Bins rows(node, 0);
  const Bins columns(node, 1);
  const auto table_of = [&](const Bins& bins) {
    return Taps(graph, {images.dim(0), bins.count, bins.slots, 2},
                [&](const Indices& i) { return bins.tap(i[0], i[1], i[2], i[3], is_max); });
  };
  const Taps down = table_of(rows);
  const Taps across = table_of(columns);
  const auto term = [&](const Indices& i, const Indices& k) {
    const Expr image = binary(BinaryOp::Checked, cast(DType::Index, images(i[0])), x.dim(0));
    return weighted_pixel(x, {image, i[1]},
                          {down({i[0], i[2], k[0], k[1]}), across({i[0], i[3], k[2], k[3]})});
  };
  const Tensor total =
      graph.reduce({images.dim(0), x.dim(1), rows.count, columns.count},
                   is_max ? Reducer::Max : Reducer::Sum, {rows.slots, 2, columns.slots, 2}, term);
  return {graph.compute(total.shape(), [&](const Indices& i) {
    const Expr count = rows.samples(i[0]) * columns.samples(i[0]);
    return cast(x.type(), is_max ? total(i) : total(i) / maximum(count, like(count, 1)));
  })};
}

}  // namespace

std::vector<Operator> sampling_operators() {
  return {
      {"AffineGrid", define_affine_grid},
      {"DeformConv", define_deform_conv},
      {"GridSample", define_grid_sample},
      {"RoiAlign", define_roi_align},
  };
}

}  // namespace hone
