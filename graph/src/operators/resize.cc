// Resize. Coordinates are exact fractions of indices, so that no rounding error picks an element,
// extents may be symbolic, and the nearest mode is a view.
#include <cmath>
#include <numeric>
#include <utility>

#include "float_sizes.h"
#include "hone/ir/simplify.h"
#include "operators/operator.h"

namespace hone {
namespace {

/// The first convergent of `scale` that rounds to the same float: 7/10 for 0.7f.
Fraction simplest_fraction(double scale) {
  constexpr double most = 1 << 16;
  require(1 / most <= scale && scale <= most, "cannot resize by a scale of {}", scale);
  int64_t top = 1, bottom = 0, earlier_top = 0, earlier_bottom = 1;
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<int64_t>(rest);
    earlier_top = std::exchange(top, whole * top + earlier_top);
    earlier_bottom = std::exchange(bottom, whole * bottom + earlier_bottom);
    const double value = static_cast<double>(top) / static_cast<double>(bottom);
    if (static_cast<float>(value) == static_cast<float>(scale)) return {top, bottom};
  }
}

/// `top / bottom`, in lowest terms where that is plain.
Fraction ratio(const Expr& top, const Expr& bottom) {
  require(!can_prove(bottom < 1), "cannot resize an empty axis");
  const Expr whole = simplify(top / bottom);
  if (provably_equal(whole * bottom, top)) return {whole, 1};
  const int64_t common = std::gcd(top.as_int().value_or(1), bottom.as_int().value_or(1));
  return {top / common, bottom / common};
}

std::vector<double> reals_in(const Tensor& list, GraphBuilder& graph) {
  std::vector<double> reals;
  for (const Expr& element : graph.elements_of(list)) {
    const auto* number = element.as<Constant>();
    if (number == nullptr) fail<Refusal>("expected a fixed number in '{}'", list.name());
    reals.push_back(to_double(number->value));
  }
  return reals;
}

/// One dimension that may change.
struct Axis {
  size_t dim = 0;
  Expr from, to;  // extents
  Fraction scale;
  Expr begin, end;  // of the region that is cropped, in `crop_unit`s
};

constexpr int64_t crop_unit = 1'000'000;

/// Opset 11 writes a list that is not wanted as an empty one.
bool has_list(const Node& node, size_t position) {
  return node.has_input(position) && !is_empty(node.input(position).shape());
}

/// An extent is the product in floats, rounded down. That is what the fraction gives, unless the
/// scale falls so far short of it that a whole product may too: 90 * 1.3f is less than 117.
Expr scaled_extent(const Axis& axis, double scale, GraphBuilder& graph) {
  const double meant = static_cast<double>(*axis.scale.top.as_int()) /
                       static_cast<double>(*axis.scale.bottom.as_int());
  if (scale >= meant * (1 - 0x1p-25))
    return simplify(axis.from * axis.scale.top / axis.scale.bottom);
  const Expr extent = cast(DType::I64, cast(DType::F32, axis.from) * constant(DType::F32, scale));
  return graph.assumptions().as_extent(graph.sizes_in(graph.compute({}, everywhere(extent)))[0]);
}

void apply_scales(std::vector<Axis>& axes, const std::vector<double>& scales, GraphBuilder& graph) {
  require(scales.size() == axes.size(), "expected {} scales, got {}", axes.size(), scales.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].scale = simplest_fraction(scales[i]);
    axes[i].to = scaled_extent(axes[i], scales[i], graph);
  }
}

/// For scales that are known only when the model runs. One that is the quotient of the two extents
/// means exactly that, and any other is taken to 24 binary places.
void apply_computed_scales(std::vector<Axis>& axes, const Tensor& scales, GraphBuilder& graph) {
  constexpr int64_t unit = 1 << 24;
  require(scales.type() == DType::F32, "expected scales of type f32, got {}", scales.type());
  require_shape(scales, {axes.size()});
  Assumptions& assumptions = graph.assumptions();
  for (size_t position = 0; position < axes.size(); ++position) {
    Axis& axis = axes[position];
    const Expr scale = scales(position);
    const Expr from = cast(DType::F32, axis.from);
    const Expr to = unary(UnaryOp::Floor, from * scale);
    const auto if_exact = [&](const Expr& exact, const Expr& otherwise) {
      return select(equal(to / from, scale), cast(DType::I64, exact), cast(DType::I64, otherwise));
    };
    const std::vector<Expr> numbers = {
        cast(DType::I64, to), if_exact(to, scale * like(scale, unit)), if_exact(axis.from, unit)};
    const Shape sizes = graph.sizes_in(
        graph.compute({3}, [&](const Indices& i) { return element_at(i[0], numbers); }));
    assumptions.assume(0 < sizes[1] && 0 < sizes[2], "scales above 0");
    axis.to = assumptions.as_extent(sizes[0]);
    axis.scale = {assumptions.as_extent(sizes[1]), assumptions.as_extent(sizes[2])};
  }
}

/// The scales, if they are fixed numbers.
std::optional<std::vector<double>> fixed_scales(const Tensor& list, GraphBuilder& graph) try {
  return reals_in(list, graph);
} catch (const Refusal&) {
  return std::nullopt;
}

void apply_sizes(std::vector<Axis>& axes, const Shape& sizes, const std::string& policy) {
  require(sizes.size() == axes.size(), "expected {} sizes, got {}", axes.size(), sizes.size());
  check_shape(sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].to = sizes[i];
    if (axes[i].to != axes[i].from) axes[i].scale = ratio(sizes[i], axes[i].from);
  }
  if (policy == "stretch") return;
  Fraction common = axes.at(0).scale;
  for (const Axis& axis : axes) {
    const auto is_larger =
        simplify(axis.scale.top * common.bottom > common.top * axis.scale.bottom).as_int();
    require(is_larger.has_value(), "cannot keep the aspect ratio of symbolic extents");
    if ((is_larger == 1) == (policy == "not_smaller")) common = axis.scale;
  }
  for (Axis& axis : axes) {
    axis.scale = common;
    axis.to = simplify((2 * axis.from * common.top + common.bottom) / (2 * common.bottom));
  }
}

void apply_crop(std::vector<Axis>& axes, const std::vector<double>& roi) {
  require(roi.size() == 2 * axes.size(), "expected {} values in roi", 2 * axes.size());
  for (size_t i = 0; i < roi.size(); ++i) {
    require(std::abs(roi[i]) <= 1000, "its roi of {} lies far outside the input", roi[i]);
    Axis& axis = axes[i % axes.size()];
    (i < axes.size() ? axis.begin : axis.end) = std::llround(roi[i] * crop_unit);
  }
}

/// The attributes. Each counts in some modes only, and exporters write them in all.
struct Settings {
  Settings(const Node& node, bool is_early)
      : mode(node.choice("mode", {"nearest", "linear", "cubic"})) {
    if (is_early) return;
    mapping =
        node.choice("coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    rounding =
        node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    cubic_coefficient = node.get("cubic_coeff_a", cubic_coefficient);
    extrapolation = node.get("extrapolation_value", extrapolation);
    antialias = node.flag("antialias");
    excludes_outside = node.flag("exclude_outside");
  }

  std::string mode;
  std::string mapping = "asymmetric";
  std::string rounding;  // none in opset 10, where it follows the scale
  std::string policy = "stretch";
  double cubic_coefficient = -0.75;
  double extrapolation = 0;
  bool antialias = false;
  bool excludes_outside = false;
};

class Resizer {
 public:
  /// An early one is an Upsample, or a Resize of opset 10: it has only a mode and scales.
  Resizer(const Node& node, GraphBuilder& graph, bool is_early)
      : node_(node), graph_(graph), settings_(node, is_early) {
    find_axes(is_early);
    std::erase_if(axes_, [&](const Axis& axis) {
      const Var i("i", axis.to);
      const Fraction place = source(axis, i);
      return axis.to == axis.from && provably_equal(place.top, i * place.bottom);
    });
    for (const Axis& axis : axes_)
      graph.assumptions().assume_at_most(minimum(axis.to, 1), axis.from);
  }

  [[nodiscard]] Tensor result() const {
    const Tensor& x = node_.input(0);
    Tensor y = x;
    for (const Axis& axis : axes_)
      y = settings_.mode == "nearest" ? nearest(y, axis) : interpolated(y, axis);
    return graph_.compute(y.shape(), [&](const Indices& i) {
      const bool rounds = is_float(y.type()) && !is_float(x.type());
      return select(is_inside(i), cast(x.type(), rounds ? unary(UnaryOp::Round, y(i)) : y(i)),
                    constant(x.type(), settings_.extrapolation));
    });
  }

 private:
  [[nodiscard]] bool crops() const { return settings_.mapping == "tf_crop_and_resize"; }

  void find_axes(bool is_early) {
    const Tensor& x = node_.input(0);
    const auto* listed = node_.find<Ints>("axes");
    for (const size_t dim :
         listed != nullptr ? distinct_axes(*listed, x.rank()) : onnx_order(x.rank())) {
      axes_.push_back({.dim = dim, .from = x.dim(dim)});
    }
    if (const auto* given =
            node_.opset() < 9 ? node_.find<std::vector<double>>("scales") : nullptr) {
      return apply_scales(axes_, *given, graph_);
    }
    const size_t scales = is_early ? 1 : 2;
    require(has_list(node_, scales) != has_list(node_, 3), "it needs either scales or sizes");
    if (!has_list(node_, scales)) {
      Shape sizes = extents_in(node_.input(3), graph_);
      for (Expr& size : sizes) size = graph_.assumptions().as_extent(size);
      apply_sizes(axes_, sizes, settings_.policy);
    } else if (const auto fixed = fixed_scales(node_.input(scales), graph_)) {
      apply_scales(axes_, *fixed, graph_);
    } else {
      apply_computed_scales(axes_, node_.input(scales), graph_);
    }
    node_.ignore_input(1);  // the region, unless it is cropped to
    if (crops()) apply_crop(axes_, reals_in(node_.input(1), graph_));
  }

  /// Where in the input element `i` of the result lies.
  [[nodiscard]] Fraction source(const Axis& axis, const Expr& i) const {
    const auto& [p, q] = axis.scale;
    const Expr last = axis.from - 1;
    const Expr steps = maximum(axis.to - 1, 1);
    const Expr center = (2 * i + 1) * q;
    if (settings_.mapping == "asymmetric") return {i * q, p};
    if (settings_.mapping == "align_corners") return {i * last, steps};
    if (settings_.mapping == "tf_half_pixel_for_nn") return {center, 2 * p};
    if (settings_.mapping == "half_pixel_symmetric")
      return {center - p + axis.from * p - axis.to * q, 2 * p};
    if (settings_.mapping == "pytorch_half_pixel")
      return {select(axis.to > 1, center - p, 0), 2 * p};
    if (!crops()) return {center - p, 2 * p};
    if (is_unit(axis.to)) return {(axis.begin + axis.end) * last, 2 * crop_unit};
    return {(axis.begin * steps + (axis.end - axis.begin) * i) * last, steps * crop_unit};
  }

  /// Whether the source of some element may be exactly an element of the input, whose neighbours
  /// then have no weight.
  [[nodiscard]] bool may_land_on_an_element(const Axis& axis) const {
    const Fraction first = source(axis, 0);
    const auto start = simplify(first.top).as_int();
    const auto step = simplify(source(axis, 1).top - first.top).as_int();
    const auto bottom = simplify(first.bottom).as_int();
    return !start || !step || !bottom || *start % std::gcd(*step, *bottom) == 0;
  }

  /// Whether the element at `i` of the result comes from the input. Only a crop can leave that.
  [[nodiscard]] Expr is_inside(const Indices& i) const {
    Expr inside = boolean(true);
    if (!crops()) return inside;
    for (const Axis& axis : axes_) {
      const auto [top, bottom] = source(axis, i[axis.dim]);
      inside = inside && 0 <= top && top <= (axis.from - 1) * bottom;
    }
    return inside;
  }

  static Expr clamped_load(const Tensor& x, const Indices& i, const Axis& axis,
                           const Expr& position) {
    return x(with(i, axis.dim, minimum(maximum(position, 0), axis.from - 1)));
  }

  [[nodiscard]] Expr nearest_position(const Axis& axis, const Expr& i) const {
    const auto [top, bottom] = source(axis, i);
    const std::string& rounding = settings_.rounding;
    if (rounding.empty())
      return simplify(
          select(axis.scale.top < axis.scale.bottom, ceil_div(top, bottom), top / bottom));
    if (rounding == "floor") return top / bottom;
    if (rounding == "ceil") return ceil_div(top, bottom);
    return (2 * top + bottom - (rounding == "round_prefer_floor" ? 1 : 0)) / (2 * bottom);
  }

  [[nodiscard]] Tensor nearest(const Tensor& x, const Axis& axis) const {
    return graph_.compute(with(x.shape(), axis.dim, axis.to), [&](const Indices& i) {
      return clamped_load(x, i, axis, nearest_position(axis, i[axis.dim]));
    });
  }

  /// The weight of an element at `d` from the source: a triangle, or Keys' cubic.
  [[nodiscard]] Expr kernel(const Expr& d) const {
    const auto c = [&](double value) { return like(d, value); };
    if (settings_.mode == "linear") return maximum(c(1) - d, c(0));
    const double a = settings_.cubic_coefficient;
    const Expr inner = (c(a + 2) * d - c(a + 3)) * d * d + c(1);
    const Expr outer = c(a) * (d - c(1)) * square(d - c(2));
    return select(d < c(1), inner, select(d < c(2), outer, c(0)));
  }

  /// A weighted sum of neighbours, by a table of weights. Antialiasing widens the kernel.
  [[nodiscard]] Tensor interpolated(const Tensor& x, const Axis& axis) const {
    require_numbers({x});
    const DType type = size_of(x.type()) <= 2 || x.type() == DType::F32 ? DType::F32 : DType::F64;
    const bool antialias = settings_.antialias;
    const bool excludes = settings_.excludes_outside;
    const Fraction width =
        antialias ? Fraction{maximum(axis.scale.bottom, axis.scale.top), axis.scale.top}
                  : Fraction{};
    const Expr reach = ceil_div((settings_.mode == "linear" ? 1 : 2) * width.top, width.bottom);
    const auto neighbour = [&](const Expr& i, const Expr& k) {
      const auto [top, bottom] = source(axis, i);
      return top / bottom - reach + 1 + k;
    };
    Tensor weights = graph_.compute({axis.to, 2 * reach}, [&](const Indices& i) {
      const auto [top, bottom] = source(axis, i[0]);
      const Expr position = neighbour(i[0], i[1]);
      // One division, so that a whole distance is exact, and its weight exactly 0.
      const Expr distance = cast(type, position * bottom - top) * cast(type, width.bottom) /
                            (cast(type, bottom) * cast(type, width.top));
      return select(boolean(excludes) && (position < 0 || position >= axis.from), like(distance, 0),
                    kernel(unary(UnaryOp::Abs, distance)));
    });
    if (antialias || excludes) weights = normalized(weights);
    const bool has_zeros = antialias || excludes || may_land_on_an_element(axis);
    const auto term = [&](const Indices& i, const Indices& k) {
      const Expr element = cast(type, clamped_load(x, i, axis, neighbour(i[axis.dim], k[0])));
      const Expr weight = weights(i[axis.dim], k[0]);
      // An element with no weight is no neighbour, and may be NaN.
      const Expr zero = like(weight, 0);
      return select(boolean(has_zeros) && equal(weight, zero), zero, element) * weight;
    };
    return graph_.reduce(with(x.shape(), axis.dim, axis.to), Reducer::Sum, {2 * reach}, term);
  }

  [[nodiscard]] Tensor normalized(const Tensor& weights) const {
    const Tensor sums =
        graph_.reduce({weights.dim(0)}, Reducer::Sum, {weights.dim(1)},
                      [&](const Indices& i, const Indices& k) { return weights(i[0], k[0]); });
    return graph_.compute(weights.shape(),
                          [&](const Indices& i) { return weights(i) / sums(i[0]); });
  }

  const Node& node_;
  GraphBuilder& graph_;
  Settings settings_;
  std::vector<Axis> axes_;
};

Tensors define_resize(const Node& node, GraphBuilder& graph) {
  return {Resizer(node, graph, node.opset() < 11).result()};
}

/// The scales were an attribute until opset 9.
Tensors define_upsample(const Node& node, GraphBuilder& graph) {
  return {Resizer(node, graph, true).result()};
}

}  // namespace

std::vector<Operator> resize_operators() {
  return {{"Resize", define_resize}, {"Upsample", define_upsample}};
}

}  // namespace hone
