// Each rule names the margin of an operand once, so that a chain's margin does not double in size
// at every link.
#include "margins.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "hone/ir/thresholds.h"

namespace hone {
namespace {

/// None if the value is the same under every schedule.
using Margin = std::optional<Expr>;

Margin operator+(const Margin& a, const Margin& b) { return a && b ? *a + *b : a ? a : b; }

class MarginDeriver {
 public:
  explicit MarginDeriver(const Workload& workload) : exact_(before_thresholds(workload.stages())) {
    for (const Stage& stage : workload.stages()) add(stage);
  }

  Margins finish() && { return std::move(margins_); }

 private:
  void add(const Stage& stage) {
    margins_.stages.push_back(stage);
    const Margin margin = stage.is_reduction() ? of_reduction(stage) : of(stage.value);
    if (!margin) return;
    const Tensor tensor("margin", DType::F64, stage.tensor.shape());
    margins_.stages.push_back({tensor, stage.axes, {}, Reducer::Sum, *margin});
    margins_.of.emplace(stage.tensor, tensor);
  }

  Margin of_reduction(const Stage& stage) {
    const auto over_terms = [&](Reducer reducer, const Expr& term) {
      const Tensor tensor("terms", DType::F64, stage.tensor.shape());
      margins_.stages.push_back({tensor, stage.axes, stage.reduced, reducer, term});
      return tensor(as_indices(stage.axes));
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
    Expr own = total * share_of_terms(term.type());
    // Only Winograd's transforms may make a sum of whole numbers inexact.
    const bool is_3x3 = std::ranges::count(extents_of(stage.reduced), Expr(3)) >= 2;
    if (!is_3x3 || stage.term_by_term || exact_.contains(stage.tensor)) {
      const Binary* product = as_binary(term, BinaryOp::Mul);
      const Expr fractions = over_terms(
          Reducer::Sum,
          product != nullptr ? from_whole(product->a) + from_whole(product->b) : from_whole(term));
      const double largest_exact = term.type() == DType::F16 ? 0x1p11 : 0x1p24;
      own = select(equal(fractions, real(0)) && total <= real(largest_exact), real(0), own);
    }
    return inherited + Margin(own);
  }

  [[nodiscard]] Margin of(const Expr& expr) const {
    if (const auto* load = expr.as<Load>()) return of(*load);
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

  [[nodiscard]] Margin of(const Load& load) const {
    Margin of_place;
    for (const Expr& index : load.indices) of_place = of_place + of(index);
    if (of_place) of_place = unknown_unless_zero(*of_place);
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
    const bool can_leap = node.op == BinaryOp::Div || node.op == BinaryOp::Mod;
    return can_leap ? unknown_unless_zero(*both) : both;
  }

  static Expr real(double value) { return constant(DType::F64, value); }
  static Expr wide(const Expr& value) { return cast(DType::F64, value); }
  static Expr size(const Expr& value) { return unary(UnaryOp::Abs, wide(value)); }
  static Expr from_whole(const Expr& value) {
    return size(wide(value) - unary(UnaryOp::Round, wide(value)));
  }
  /// A few units in the last place, relative to a value.
  static Expr last_places(DType type) {
    return real(type == DType::F16 ? 2e-3 : type == DType::F32 ? 4e-6 : 1e-14);
  }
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
  /// What a sum may lose, as a share of its terms' magnitudes: for floats, the textbook bound on a
  /// plain sum of 4,096 terms.
  static Expr share_of_terms(DType type) {
    return real(type == DType::F16 ? 2.5e-2 : type == DType::F32 ? 2.5e-4 : 1e-10);
  }
  static Expr unknown_unless_zero(const Expr& margin) {
    return select(equal(margin, real(0)), real(0), real(HUGE_VAL));
  }

  std::unordered_set<Tensor> exact_;
  Margins margins_;
};

}  // namespace

Margins derive_margins(const Workload& workload) { return MarginDeriver(workload).finish(); }

}  // namespace hone
