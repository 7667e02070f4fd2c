// Each rule names the margin of an operand once, so that a chain's margin does not double in size
// at every link.
#include "margins.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "hone/ir/product.h"
#include "hone/ir/thresholds.h"

namespace hone {
namespace {

/// None if the value is the same under every schedule.
using Margin = std::optional<Expr>;

Margin operator+(const Margin& a, const Margin& b) { return a && b ? *a + *b : a ? a : b; }

/// How far rounding in a float type may take a value.
struct Precision {
  /// A few units in the last place, relative to a value.
  double last_places;
  /// What a sum may lose, as a share of its terms' magnitudes: for floats, the textbook bound on a
  /// plain sum of 4,096 terms.
  double share_of_terms;
  /// Sums of whole numbers are exact up to this.
  double largest_exact;
};

Precision precision_of(DType type) {
  switch (type) {
    case DType::BF16: return {1.6e-2, 2e-1, 0x1p8};
    case DType::TF32:
    case DType::F16: return {2e-3, 2.5e-2, 0x1p11};
    case DType::F32: return {4e-6, 2.5e-4, 0x1p24};
    default: return {1e-14, 1e-10, 0x1p24};
  }
}

class MarginDeriver {
 public:
  explicit MarginDeriver(const Workload& workload) : exact_(before_thresholds(workload.stages())) {
    // The margins of a scan are a scan too, and are read before they are defined.
    for (const Stage& stage : workload.stages()) {
      for (size_t k = 0; stage.scan_axis && k < field_types(stage.tensor).size(); ++k)
        declare(stage, k);
    }
    for (const Stage& stage : workload.stages()) add(stage);
  }

  Margins finish() && { return std::move(margins_); }

 private:
  /// The tensor for the margins of `stage`, or of one field of its tuples.
  const Tensor& declare(const Stage& stage, size_t position) {
    const Tensor tensor("margin", DType::F64, stage.tensor.shape());
    if (stage.tensor.fields().empty())
      return margins_.of.emplace(stage.tensor, tensor).first->second;
    return of_fields_[stage.tensor].emplace(position, tensor).first->second;
  }

  void add(const Stage& stage) {
    margins_.stages.push_back(stage);
    for (size_t position = 0; position < field_types(stage.tensor).size(); ++position) {
      const Margin margin = is_update(stage)       ? of_update(stage, position)
                            : stage.combiner       ? of_combination(stage, position)
                            : stage.is_reduction() ? of_reduction(stage)
                                                   : of(part_of(stage.value, position));
      if (!margin && !stage.scan_axis) continue;
      margins_.stages.push_back({.tensor = declare(stage, position),
                                 .axes = stage.axes,
                                 .value = margin.value_or(real(0)),
                                 .scan_axis = stage.scan_axis});
    }
  }

  /// Adds a stage that reduces `term` as `stage` does its own, and reads it.
  Expr reduce_like(const Stage& stage, Reducer reducer, const Expr& term) {
    const Tensor tensor("terms", DType::F64, stage.tensor.shape());
    margins_.stages.push_back({.tensor = tensor,
                               .axes = stage.axes,
                               .reduced = stage.reduced,
                               .reducer = reducer,
                               .value = term,
                               .scan_axis = stage.scan_axis});
    return tensor(as_indices(stage.axes));
  }

  static Expr part_of(const Expr& value, size_t position) {
    return value.type() == DType::Tuple ? field(value, position) : value;
  }

  /// Every schedule makes the writes in the same order, so only the margins of its inputs count.
  Margin of_update(const Stage& stage, size_t position) {
    const Update& update = *stage.value.as<Update>();
    const Margin initial = of(part_of(update.initial, position));
    const Margin term = of(part_of(update.term, position));
    Margin margin;
    if (initial || term) {
      margin = reduce_like(stage, Reducer::Sum,
                           make_update({initial.value_or(real(0)), update.axes, update.positions,
                                        term.value_or(real(0))}));
      // A product, or a combiner of the user's own, may magnify them.
      if (stage.reducer == Reducer::Product || stage.combiner)
        margin = unknown_unless_zero(*margin);
      margin = *margin + size(part_of(stage.tensor(as_indices(stage.axes)), position)) *
                             last_places(field_types(stage.tensor)[position]);
    }
    Margin of_place;
    for (const Expr& index : update.positions) of_place = of_place + of(index);
    if (!of_place) return margin;
    // A write that may go elsewhere leaves every element in doubt.
    const Tensor doubt("doubt", DType::F64, {});
    margins_.stages.push_back({doubt, {}, iterated_axes(stage), Reducer::Max, *of_place});
    return margin + Margin(unknown_unless_zero(doubt()));
  }

  /// Nothing is known of a combiner, so each float is allowed what a sum of its terms would be.
  Margin of_combination(const Stage& stage, size_t position) {
    Margin inherited;
    for (size_t k = 0; k < field_types(stage.tensor).size(); ++k)
      inherited = inherited + of(part_of(stage.value, k));
    const Expr term = part_of(stage.value, position);
    if (!is_float(term.type()))
      return inherited ? Margin(unknown_unless_zero(reduce_like(stage, Reducer::Max, *inherited)))
                       : std::nullopt;
    const Expr own = select(size(term) < real(HUGE_VAL),
                            size(term) * real(precision_of(term.type()).share_of_terms), real(0));
    const Expr result = size(part_of(stage.tensor(as_indices(stage.axes)), position));
    return reduce_like(stage, Reducer::Sum, (inherited + Margin(own)).value()) +
           result * real(precision_of(term.type()).share_of_terms);
  }

  Margin of_reduction(const Stage& stage) {
    const auto over_terms = [&](Reducer reducer, const Expr& term) {
      return reduce_like(stage, reducer, term);
    };
    const Expr& term = stage.value;
    const Margin margin = of(term);
    const bool rounds = is_float(term.type());
    if (stage.reducer == Reducer::Product && rounds) {
      const Margin relative = margin ? Margin(*margin / size(term)) : std::nullopt;
      return size(stage.tensor(as_indices(stage.axes))) *
             over_terms(Reducer::Sum, (relative + Margin(last_places(term.type()))).value());
    }
    Margin inherited;
    if (margin) {
      inherited =
          stage.reducer == Reducer::Product
              ? unknown_unless_zero(over_terms(Reducer::Max, *margin))
              : over_terms(stage.reducer == Reducer::Sum ? Reducer::Sum : Reducer::Max, *margin);
    }
    if (stage.reducer != Reducer::Sum || !rounds) return inherited;

    const Expr total = over_terms(Reducer::Sum, size(term));
    Expr own = total * real(precision_of(term.type()).share_of_terms);
    // Only Winograd's transforms may make a sum of whole numbers inexact.
    const std::optional<Product> product = as_product(stage);
    if (!product || !product->has_3x3_window || stage.term_by_term ||
        exact_.contains(stage.tensor)) {
      const Expr fractions = over_terms(
          Reducer::Sum, product ? from_whole(product->factors[0]) + from_whole(product->factors[1])
                                : from_whole(term));
      const double largest_exact = precision_of(term.type()).largest_exact;
      own = select(equal(fractions, real(0)) && total <= real(largest_exact), real(0), own);
    }
    return inherited + Margin(own);
  }

  [[nodiscard]] Margin of(const Expr& expr) const {
    if (const auto* load = expr.as<Load>()) return of(*load);
    if (const auto* part = expr.as<Field>()) return of(*part->tuple.as<Load>(), part->position);
    if (const auto* choice = expr.as<Select>()) return of(*choice);
    Margin margin;
    bool varies_by_device = false;
    if (const auto* one = expr.as<Unary>()) {
      margin = of(*one, expr);
      varies_by_device = is_slow(one->op);
    } else if (const auto* two = expr.as<Binary>()) {
      margin = of(*two, expr);
      varies_by_device = two->op == BinaryOp::Div || two->op == BinaryOp::Pow;
    } else if (const auto* conversion = expr.as<Cast>()) {
      margin = of(conversion->value);
      if (margin && rounds_to_whole(expr)) margin = leaps(*margin, from_whole(conversion->value));
      if (margin && expr.type() == DType::Bool)
        margin = may_cross(*margin, size(conversion->value));
    }
    if (!is_float(expr.type()) || rounds_to_whole(expr) || (!margin && !varies_by_device))
      return margin;
    // An infinity, as in a mask, is exact.
    const double least_half = expr.type() == DType::F16 ? 0x1p-24 : 0;
    return margin +
           Margin(select(size(expr) < real(HUGE_VAL),
                         size(expr) * last_places(expr.type()) + real(least_half), real(0)));
  }

  [[nodiscard]] Margin of(const Load& load, size_t position = 0) const {
    Margin of_place;
    for (const Expr& index : load.indices) of_place = of_place + of(index);
    if (of_place) of_place = unknown_unless_zero(*of_place);
    if (const auto fields = of_fields_.find(load.tensor);
        fields != of_fields_.end() && fields->second.contains(position))
      return of_place + Margin(fields->second.at(position)(load.indices));
    const auto found = margins_.of.find(load.tensor);
    return found == margins_.of.end() ? of_place : of_place + Margin(found->second(load.indices));
  }

  [[nodiscard]] Margin of(const Select& choice) const {
    const auto& [condition, if_true, if_false] = choice;
    const Margin a = of(if_true);
    const Margin b = of(if_false);
    const Margin chosen =
        a || b ? Margin(select(condition, a.value_or(real(0)), b.value_or(real(0)))) : std::nullopt;
    const Margin doubt = of(condition);
    return doubt ? chosen + Margin(unknown_unless_zero(*doubt)) : chosen;
  }

  [[nodiscard]] Margin of(const Unary& node, const Expr& result) const {
    Margin margin = of(node.a);
    if (!margin) return std::nullopt;
    const auto root = std::bind_front(unary, UnaryOp::Sqrt);
    switch (node.op) {
      // The root falls by at most 2.5 times as much as it rises.
      case UnaryOp::Sqrt: return (root(size(node.a) + *margin) - root(size(node.a))) * real(2.5);
      case UnaryOp::Exp: return magnified(result, *margin);
      case UnaryOp::Log: return -unary(UnaryOp::Log, real(1) - *margin / size(node.a));
      case UnaryOp::Erf: return *margin * real(1.2);
      case UnaryOp::Floor:
      case UnaryOp::Ceil: return leaps(*margin, from_whole(node.a));
      case UnaryOp::Round: return leaps(*margin, real(0.5) - from_whole(node.a));
      default: return margin;
    }
  }

  [[nodiscard]] Margin of(const Binary& node, const Expr& result) const {
    const Margin a = of(node.a);
    // A test for NaN is exact.
    if (node.a == node.b && is_comparison(node.op)) return std::nullopt;
    if (node.a == node.b && node.op == BinaryOp::Mul && a) {
      const auto square = [](const Expr& x) { return binary(BinaryOp::Pow, x, real(2)); };
      return square(size(node.a) + *a) - square(size(node.a));
    }
    const Margin b = of(node.b);
    const Margin both = a + b;
    if (!both) return std::nullopt;
    const auto times = [](const Margin& margin, const Expr& factor) {
      return margin ? Margin(*margin * factor) : std::nullopt;
    };
    if (is_comparison(node.op)) return may_cross(*both, size(wide(node.a) - wide(node.b)));
    if (node.op == BinaryOp::Mul && a && b)
      return (size(node.a) + *a) * (size(node.b) + *b) - size(node.a) * size(node.b);
    if (node.op == BinaryOp::Mul) return times(a, size(node.b)) + times(b, size(node.a));
    if (node.op == BinaryOp::Div && is_float(result.type()))
      return (a + times(b, size(result))).value() / size(node.b);
    if (node.op == BinaryOp::Pow) {
      const Margin of_exponent =
          times(a, size(node.b) / size(node.a)) + times(b, size(unary(UnaryOp::Log, size(node.a))));
      return magnified(result, of_exponent.value());
    }
    const bool can_leap =
        node.op == BinaryOp::Div || node.op == BinaryOp::Mod || is_bitwise(node.op);
    return can_leap ? unknown_unless_zero(*both) : both;
  }

  static Expr real(double value) { return constant(DType::F64, value); }
  static Expr wide(const Expr& value) { return cast(DType::F64, value); }
  static Expr size(const Expr& value) { return unary(UnaryOp::Abs, wide(value)); }
  static Expr from_whole(const Expr& value) {
    return size(wide(value) - unary(UnaryOp::Round, wide(value)));
  }
  static Expr last_places(DType type) { return real(precision_of(type).last_places); }
  /// The margin of `result`, whose logarithm has `margin`.
  static Expr magnified(const Expr& result, const Expr& margin) {
    return size(result) * (unary(UnaryOp::Exp, margin) - real(1));
  }
  /// How many steps a value may cross, if the nearest is `distance` away. With no margin, none.
  static Expr leaps(const Expr& margin, const Expr& distance) {
    return unary(UnaryOp::Ceil, maximum(margin - distance, real(0)));
  }
  /// 1 if a value may cross a threshold that is `distance` away, or if either is NaN.
  static Expr may_cross(const Expr& margin, const Expr& distance) {
    return select(margin <= distance, real(0), real(1));
  }
  static Expr unknown_unless_zero(const Expr& margin) {
    return select(equal(margin, real(0)), real(0), real(HUGE_VAL));
  }

  std::unordered_set<Tensor> exact_;
  Margins margins_;
  std::unordered_map<Tensor, std::map<size_t, Tensor>> of_fields_;
};

}  // namespace

Margins derive_margins(const Workload& workload) { return MarginDeriver(workload).finish(); }

}  // namespace hone
