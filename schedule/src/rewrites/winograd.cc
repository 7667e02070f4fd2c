// Minimal filtering (Lavin and Gray, 2015): a tile and a filter are evaluated as polynomials at a
// few points, multiplied point by point, and interpolated.
//
// Its rounding errors follow the greatest input of a tile times the greatest weight of a filter,
// whichever results those belong to. The guard sets that against a lower bound on the terms of each
// result, which is one more point's worth of work:
//   sum(c, r, s) |x| * |w|   >=   sum(c) (least sum of |x| over a window) * (least |w| of a tap)
//
// Integers do not round, so they need no guard. With the filters doubled along each side, F(2,3)
// has only whole numbers, and gives four times each sum.
#include "hone/schedule/winograd.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/ir/thresholds.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

constexpr int64_t window = 3;

using Line = std::vector<Expr>;

Expr real(double value) { return constant(DType::F32, value); }

/// The transforms of F(2,3) or F(4,3), along one line. Their points are zero, pairs of opposite
/// sign and infinity, and the formulas share the even and odd parts of each pair.
class Transforms {
 public:
  explicit Transforms(int64_t tile) : tile_(tile) {}

  [[nodiscard]] int64_t points() const { return tile_ + window - 1; }

  [[nodiscard]] Line of_image(const Line& d) const {
    if (tile_ == 2) return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
    const Expr even_a = d[4] + real(-b * b) * d[2];
    const Expr odd_a = d[3] + real(-b * b) * d[1];
    const Expr even_b = d[4] + real(-a * a) * d[2];
    const Expr odd_b = d[3] + real(-a * a) * d[1];
    return {d[0] + d[4] + real(-a * a - b * b) * d[2],
            even_a + real(a) * odd_a,
            even_a + real(-a) * odd_a,
            even_b + real(b) * odd_b,
            even_b + real(-b) * odd_b,
            d[1] + d[5] + real(-a * a - b * b) * d[3]};
  }

  [[nodiscard]] Line of_products(const Line& m) const {
    if (tile_ == 2) return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
    const Expr even_a = m[1] + m[2];
    const Expr odd_a = m[1] - m[2];
    const Expr even_b = m[3] + m[4];
    const Expr odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, real(a) * odd_a + real(b) * odd_b,
            real(a * a) * even_a + real(b * b) * even_b,
            m[5] + real(a * a * a) * odd_a + real(b * b * b) * odd_b};
  }

  /// What a filter's element `tap` counts for at each point.
  [[nodiscard]] Line of_tap(int64_t tap, DType type) const {
    const double scale = is_float(type) ? 1 : 2;
    const std::vector<double> finite =
        tile_ == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, a, -a, b, -b};
    Line weights;
    for (const double point : finite) {
      double weight = std::pow(point, tap);
      for (const double other : finite) weight /= other == point ? 1 : point - other;
      weights.push_back(constant(type, scale * weight));
    }
    weights.push_back(constant(type, tap == window - 1 ? scale : 0));
    return weights;
  }

 private:
  // These round several times less than the usual 1 and 2. The formulas rely on a * b = 1.
  static constexpr double a = 1 / std::numbers::sqrt2;
  static constexpr double b = std::numbers::sqrt2;

  int64_t tile_;
};

Line line_of(int64_t length, const std::function<Expr(int64_t)>& element) {
  Line line;
  for (int64_t i = 0; i < length; ++i) line.push_back(element(i));
  return line;
}

Expr magnitude(const Expr& value) { return unary(UnaryOp::Abs, value); }

/// `element(row, column)` over a square, combined row by row.
Expr over_square(BinaryOp op, int64_t side, const std::function<Expr(int64_t, int64_t)>& element) {
  const auto combined = [&](const Line& line) {
    return std::accumulate(line.begin() + 1, line.end(), line[0], std::bind_front(binary, op));
  };
  return combined(line_of(side, [&](int64_t row) {
    return combined(line_of(side, [&](int64_t column) { return element(row, column); }));
  }));
}

/// `line[position]`. The choice costs nothing once the loop over positions is unrolled.
Expr pick(const Line& line, const Expr& position) {
  Expr chosen = line.back();
  for (int64_t i = std::ssize(line) - 1; i-- > 0;) {
    chosen = select(equal(position, i), line[i], chosen);
  }
  return simplify(chosen);
}

/// Whether `image` depends on `axis` and `tap`, and only through their sum.
bool slides(const Expr& image, const Var& axis, const Var& tap) {
  const Var sum("sum", axis.extent() + window - 1);
  const Expr by_sum = substitute(image, {{axis, sum}, {tap, 0}});
  return uses(image, axis) && simplify(substitute(by_sum, {{sum, axis + tap}})) == simplify(image);
}

/// Whether `product` is of bytes, and has so few terms that four times their sum fits 32 bits.
bool is_exact_in_integers(const Product& product, const Stage& stage) {
  int64_t most_terms = std::numeric_limits<int32_t>::max() / 4;
  for (const size_t factor : {0, 1}) {
    const DType type = product.stored(factor).type();
    if (type != DType::I8 && type != DType::U8) return false;
    most_terms /= type == DType::U8 ? 255 : 128;
  }
  return stage.tensor.type() == DType::I32 &&
         can_prove(element_count(extents_of(stage.reduced)) <= most_terms);
}

class WinogradRewriter {
 public:
  WinogradRewriter(const Stage& stage, Convolution3x3 convolution, int64_t tile)
      : stage_(stage), convolution_(std::move(convolution)), tile_(tile), transforms_(tile) {
    grid_ = stage.tensor.shape();
    grid_.pop_back();
    for (const size_t side : {0, 1}) grid_[place_of(side)] = ceil_div(grid_[place_of(side)], tile);
  }

  [[nodiscard]] Stage filters(const std::string& name) const {
    return compute(name, {points(), points(), channels(), filter_count()}, [&](const Indices& i) {
      const auto transformed = [&](const Expr& point, const std::function<Expr(int64_t)>& at) {
        Expr sum = pick(transforms_.of_tap(0, point_type()), point) * at(0);
        for (int64_t tap = 1; tap < window; ++tap) {
          sum = sum + pick(transforms_.of_tap(tap, point_type()), point) * at(tap);
        }
        return sum;
      };
      return transformed(i[0], [&](int64_t r) {
        return transformed(i[1], [&](int64_t s) { return weight(i[3], i[2], r, s); });
      });
    });
  }

  [[nodiscard]] Stage half_images(const std::string& name) const {
    return compute(name, {tiles(), points(), points(), channels()}, [&](const Indices& i) {
      const Line column =
          line_of(points(), [&](int64_t r) { return image(i[0], {r, i[1]}, i[3]); });
      return pick(transforms_.of_image(column), i[2]);
    });
  }

  [[nodiscard]] Stage images(const std::string& name, const Tensor& half) const {
    return compute(name, half.shape(), [&](const Indices& i) {
      const Line row = line_of(points(), [&](int64_t s) { return half(i[0], s, i[1], i[3]); });
      return pick(transforms_.of_image(row), i[2]);
    });
  }

  [[nodiscard]] Stage products(const std::string& name, const Tensor& images,
                               const Tensor& filters) const {
    return reduce(name, {points(), points(), tiles(), filter_count()}, Reducer::Sum, {channels()},
                  [&](const Indices& i, const Indices& c) {
                    const DType type = stage_.tensor.type();
                    return cast(type, images(i[2], i[0], i[1], c[0])) *
                           cast(type, filters(i[0], i[1], c[0], i[3]));
                  });
  }

  [[nodiscard]] Stage half_sums(const std::string& name, const Tensor& products) const {
    return compute(name, {tiles(), points(), tile_, filter_count()}, [&](const Indices& i) {
      const Line column =
          line_of(points(), [&](int64_t u) { return products(u, i[1], i[0], i[3]); });
      return pick(transforms_.of_products(column), i[2]);
    });
  }

  [[nodiscard]] Stage scales(const std::string& name) const {
    return reduce(name, {filter_count()}, Reducer::Max, {channels(), window, window},
                  [&](const Indices& i, const Indices& k) {
                    return magnitude(weight(i[0], k[0], k[1], k[2]));
                  });
  }

  [[nodiscard]] Stage least_weights(const std::string& name, const Tensor& scales) const {
    return compute(name, {channels(), filter_count()}, [&](const Indices& i) {
      const Expr least = over_square(BinaryOp::Min, window, [&](int64_t r, int64_t s) {
        return magnitude(weight(i[1], i[0], r, s));
      });
      // A filter of zeros makes no error.
      return select(equal(scales(i[1]), real(0)), real(1), least / scales(i[1]));
    });
  }

  [[nodiscard]] Stage peaks(const std::string& name, const Tensor& images) const {
    return reduce(name, {tiles()}, Reducer::Max, {channels()},
                  [&](const Indices& i, const Indices& c) {
                    return over_square(BinaryOp::Add, points(), [&](int64_t u, int64_t v) {
                      return magnitude(images(i[0], u, v, c[0]));
                    });
                  });
  }

  /// The windows of two by two results all hold the two by two inputs at their centres.
  [[nodiscard]] Stage floors(const std::string& name) const {
    return compute(name, {tiles(), channels()}, [&](const Indices& i) {
      return simplify(over_square(BinaryOp::Min, tile_ / 2, [&](int64_t down, int64_t across) {
        const Expr sum = over_square(BinaryOp::Add, 2, [&](int64_t r, int64_t s) {
          return magnitude(image(i[0], {2 * down + r + 1, 2 * across + s + 1}, i[1]));
        });
        if (down == 0 && across == 0) return Expr(sum);
        return select(is_within(place(i[0], {2 * down, 2 * across}), 0), sum, real(HUGE_VAL));
      }));
    });
  }

  [[nodiscard]] Stage terms(const std::string& name, const Tensor& floors,
                            const Tensor& least_weights) const {
    return reduce(name, {tiles(), filter_count()}, Reducer::Sum, {channels()},
                  [&](const Indices& i, const Indices& c) {
                    return floors(i[0], c[0]) * least_weights(c[0], i[1]);
                  });
  }

  [[nodiscard]] Stage doubts(const std::string& name, const Tensor& peaks, const Tensor& terms,
                             bool everywhere) const {
    // For each point. An error is at most about a millionth of a result's terms times this ratio,
    // and trained networks stay below it on nearly all tiles of a photograph.
    const int64_t most_peak_over_terms = 32 * tile_;
    constexpr double far_from_overflow = 0x1p64;
    const Expr highest_peak = real(everywhere ? -1 : far_from_overflow);
    const Expr factor = real(static_cast<double>(most_peak_over_terms * points() * points()));
    // A NaN on either side fails the comparison.
    return compute(name, terms.shape(), [&](const Indices& i) {
      return !(peaks(i[0]) <= minimum(terms(i) * factor, highest_peak));
    });
  }

  [[nodiscard]] Stage direct(const std::string& name) const {
    Stage copy = stage_;
    copy.tensor = Tensor(name, DType::F32, stage_.tensor.shape());
    return copy;
  }

  /// The original stage's new formula.
  [[nodiscard]] Stage sums(const Tensor& half, const Tensor& doubts, const Tensor& direct) const {
    return restated(select(doubts(own_tile(), stage_.axes.back()), direct(as_indices(stage_.axes)),
                           transformed_back(half)));
  }

  /// The same for integers.
  [[nodiscard]] Stage whole_sums(const Tensor& half) const {
    return restated(transformed_back(half) / constant(DType::I32, int64_t{4}));
  }

 private:
  [[nodiscard]] Stage restated(const Expr& value) const {
    return {stage_.tensor, stage_.axes, {}, Reducer::Sum, value};
  }

  /// The tile that holds the stage's element.
  [[nodiscard]] Expr own_tile() const {
    const std::vector<Var>& axes = stage_.axes;
    Expr tile = 0;
    for (size_t dim = 0; dim < grid_.size(); ++dim) {
      tile = tile * grid_[dim] + (dim < place_of(0) ? Expr(axes[dim]) : axes[dim] / tile_);
    }
    return tile;
  }

  [[nodiscard]] Expr transformed_back(const Tensor& half) const {
    const std::vector<Var>& axes = stage_.axes;
    const Line row = line_of(points(), [&](int64_t v) {
      return half(own_tile(), v, axes[place_of(0)] % tile_, axes.back());
    });
    return pick(transforms_.of_products(row), axes[place_of(1)] % tile_);
  }

  /// That of transformed images and filters.
  [[nodiscard]] DType point_type() const {
    return is_float(stage_.tensor.type()) ? DType::F32 : DType::I16;
  }
  [[nodiscard]] Expr as_point(const Expr& factor) const {
    return is_float(factor.type()) ? factor : cast(DType::I16, unwidened(factor));
  }

  /// The position of the height or the width among the stage's axes.
  [[nodiscard]] size_t place_of(size_t side) const { return stage_.axes.size() - 3 + side; }
  [[nodiscard]] int64_t points() const { return transforms_.points(); }
  [[nodiscard]] Expr tiles() const { return element_count(grid_); }
  [[nodiscard]] const Expr& channels() const { return convolution_.channel.extent(); }
  [[nodiscard]] const Expr& filter_count() const { return stage_.axes.back().extent(); }

  [[nodiscard]] Expr weight(const Expr& filter, const Expr& channel, const Expr& r,
                            const Expr& s) const {
    return substitute(as_point(convolution_.filter), {{convolution_.taps[0], r},
                                                      {convolution_.taps[1], s},
                                                      {convolution_.channel, channel},
                                                      {stage_.axes.back(), filter}});
  }

  /// The stage's axes but the last, at a place `within` a tile.
  [[nodiscard]] Substitution place(Expr tile, const std::array<Expr, 2>& within) const {
    Substitution axes;
    for (size_t dim = grid_.size(); dim-- > 0; tile = tile / grid_[dim]) {
      Expr position = dim == 0 ? tile : tile % grid_[dim];
      if (dim >= place_of(0)) position = position * tile_ + within[dim - place_of(0)];
      axes.emplace(stage_.axes[dim], position);
    }
    return axes;
  }

  /// Whether `place` is among the results, or at most `margin` beyond them.
  [[nodiscard]] Expr is_within(const Substitution& place, int64_t margin) const {
    const auto along = [&](size_t side) {
      const Var& axis = stage_.axes[place_of(side)];
      return place.at(axis) < axis.extent() + margin;
    };
    return along(1) && along(0);
  }

  /// An element of a tile's input. The last tiles may reach beyond the image, and find zeros there.
  [[nodiscard]] Expr image(const Expr& tile, const std::array<Expr, 2>& within,
                           const Expr& channel) const {
    Substitution at = place(tile, within);
    at.insert(
        {{convolution_.channel, channel}, {convolution_.taps[0], 0}, {convolution_.taps[1], 0}});
    return select(is_within(at, window - 1), substitute(as_point(convolution_.image), at),
                  constant(point_type(), 0.0));
  }

  const Stage& stage_;
  Convolution3x3 convolution_;
  int64_t tile_;
  Transforms transforms_;
  Shape grid_;  // how many tiles there are along each axis but the last
};

}  // namespace

std::optional<Convolution3x3> match_convolution_3x3(const ScheduleState& state,
                                                    const Stage& stage) {
  const std::optional<Product> product = as_product(stage);
  if (!product || !product->has_3x3_window ||
      (stage.tensor.type() != DType::F32 && !is_exact_in_integers(*product, stage)) ||
      stage.scan_axis || stage.axes.size() < 3 || stage.reduced.size() != 3) {
    return std::nullopt;
  }
  const Var& last = stage.axes.back();
  const size_t filter_side = uses(product->factors[0], last) ? 0 : 1;
  const Expr& image = product->factors[1 - filter_side];
  const Expr& filter = product->factors[filter_side];
  const Expr stored_filter = unwidened(filter);
  const auto* weight = stored_filter.as<Load>();
  const auto in_filter = [&](const Var& axis) { return uses(filter, axis); };
  if (weight == nullptr || !state.is_layout_free(weight->tensor) || uses(image, last) ||
      std::ranges::count_if(stage.axes, in_filter) != 1 || !in_filter(last)) {
    return std::nullopt;
  }
  std::vector<Var> rest = stage.reduced;
  std::vector<Var> taps;
  for (const Var& axis : std::span(stage.axes).last(3).first(2)) {
    const auto tap = std::ranges::find_if(rest, [&](const Var& reduced) {
      return reduced.extent() == window && slides(image, axis, reduced);
    });
    if (tap == rest.end()) return std::nullopt;
    taps.push_back(*tap);
    rest.erase(tap);
  }
  return Convolution3x3{image, filter, rest[0], {taps[0], taps[1]}};
}

bool needs_direct_sum(const ScheduleState& state, const Stage& stage) {
  if (!is_float(stage.tensor.type())) return false;
  return stage.term_by_term || before_thresholds(state.workload().stages()).contains(stage.tensor);
}

WinogradStages Winograd::apply(ScheduleState& state) const {
  require(tile == 2 || tile == 4, "Winograd's tiles are 2 or 4 wide, not {}", tile);
  state.require_unplaced(stage, "transform");
  const Stage original = state.stage(stage).stage;
  auto convolution = match_convolution_3x3(state, original);
  require(convolution.has_value(),
          "cannot transform stage {}: it is not a 3x3 convolution of floats or bytes, with a "
          "stride of 1, "
          "constant filters and its channels last",
          stage);
  const bool is_whole = !is_float(original.tensor.type());
  require(!is_whole || tile == 2, "only tiles of 2 keep the sums of stage {} exact", stage);
  const WinogradRewriter rewriter(original, std::move(*convolution), tile);
  const auto name = [&](const char* part) { return state.unused_name(stage + "_" + part); };
  const auto add = [&](const Stage& added) {
    state.insert_before(stage, StageSchedule(added));
    return added.tensor;
  };
  const Tensor filters = add(rewriter.filters(name("filters")));
  const Tensor half_images = add(rewriter.half_images(name("half_images")));
  const Tensor images = add(rewriter.images(name("images"), half_images));
  const Tensor products = add(rewriter.products(name("products"), images, filters));
  const Tensor half_sums = add(rewriter.half_sums(name("half_sums"), products));
  if (is_whole) {
    state.stage(filters.name()).prepared = true;
    state.stage(stage) = StageSchedule(rewriter.whole_sums(half_sums));
    return {filters.name(), half_images.name(), images.name(), products.name(), half_sums.name()};
  }
  const Tensor scales = add(rewriter.scales(name("scales")));
  const Tensor least_weights = add(rewriter.least_weights(name("least_weights"), scales));
  const Tensor peaks = add(rewriter.peaks(name("peaks"), images));
  const Tensor floors = add(rewriter.floors(name("floors")));
  const Tensor terms = add(rewriter.terms(name("terms"), floors, least_weights));
  const Tensor doubts =
      add(rewriter.doubts(name("doubts"), peaks, terms, needs_direct_sum(state, original)));
  const Tensor direct = add(rewriter.direct(name("direct")));
  for (const Tensor& constant : {filters, scales, least_weights})
    state.stage(constant.name()).prepared = true;
  for (const Tensor& guard : {peaks, floors, terms, doubts, direct})
    state.stage(guard.name()).is_guard = true;
  state.stage(direct.name()).read_only_if = doubts;
  state.stage(stage) = StageSchedule(rewriter.sums(half_sums, doubts, direct));
  return {filters.name(), half_images.name(), images.name(), products.name(), half_sums.name(),
          peaks.name(),   floors.name(),      terms.name(),  doubts.name(),   direct.name()};
}

}  // namespace hone
