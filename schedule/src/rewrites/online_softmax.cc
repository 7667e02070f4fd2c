// Online softmax (Milakov and Gimelshein, 2018), with attention's second product inside it.
#include <algorithm>
#include <cmath>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/attention.h"
#include "hone/ir/simplify.h"
#include "new_stages.h"

namespace hone {
namespace {

/// The fields of the running tuple. The last two are relative to exp(maximum).
enum Part : uint8_t { Maximum, Total, Mix };

Expr like(const Expr& x, double value) { return constant(x.type(), value); }

Combiner rescaling_sum(DType type) {
  const Expr zero = constant(type, 0.0);
  return {tuple_of({constant(type, -HUGE_VAL), zero, zero}), [&](const Expr& a, const Expr& b) {
            const Expr first = field(a, Maximum);
            const Expr second = field(b, Maximum);
            // Two maxima of minus infinity are equal too.
            const Expr gap =
                select(equal(first, second), zero, unary(UnaryOp::Abs, first - second));
            const Expr scale = unary(UnaryOp::Exp, -gap);
            const Expr one = constant(type, 1.0);
            const auto sum = [&](Part part) {
              return field(a, part) * select(first < second, scale, one) +
                     field(b, part) * select(first < second, one, scale);
            };
            return tuple_of({maximum(first, second), sum(Total), sum(Mix)});
          }};
}

/// A power of two, at most 1 / `keys`. Weights that are scaled by it add up to no more than 1, as
/// the formula's do, so the mix overflows no sooner. It cancels exactly in the final division.
Expr headroom(const Expr& keys, DType type) {
  constexpr int most_bits = 42;
  Expr scale = constant(type, std::ldexp(1, -most_bits));
  for (int bits = most_bits - 6; bits > 0; bits -= 6)
    scale = select(keys <= int64_t{1} << bits, constant(type, std::ldexp(1, -bits)), scale);
  return simplify(scale);
}

/// False only if `score` is minus infinity for every value of `within`, by position alone.
///   select(block * 8 + within <= query, s, -inf)   ->   block * 8 <= query
Expr may_be_visible(const Expr& score, const Var& within) {
  if (const auto* conversion = score.as<Cast>()) return may_be_visible(conversion->value, within);
  const auto* choice = score.as<Select>();
  if (choice == nullptr || choice->if_false != like(score, -HUGE_VAL)) return boolean(true);
  return may_hold(choice->condition, {{within, {0, within.extent()}}}) &&
         may_be_visible(choice->if_true, within);
}

std::vector<Var> joined(std::vector<Var> front, const std::vector<Var>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class SoftmaxRewriter {
 public:
  SoftmaxRewriter(ScheduleState& state, const Stage& mix, const Softmax& softmax, int64_t block)
      : state_(state),
        mix_(mix),
        softmax_(softmax),
        keys_(softmax.key.extent(), block),
        added_(state, mix.tensor.name(), mix.tensor.name()),
        zero_(like(mix.value, 0)) {
    for (const Var& axis : mix.axes) (uses(softmax.score, axis) ? rows_ : columns_).push_back(axis);
  }

  OnlineSoftmaxStages run() && {
    const Expr& query = softmax_.query_factor;
    const Expr& key = softmax_.key_factor;
    const Expr keys = add_blocks_of("keys", key, {softmax_.depth});
    const Expr values = add_blocks_of("values", softmax_.value, axes_in(softmax_.value, columns_));

    const std::vector<Var> per_row = joined({keys_.block}, rows_);
    const std::vector<Var> per_key = joined(per_row, {keys_.within});
    const Expr dots =
        added_.add("dots", per_key, query * cast(key.type(), keys), Reducer::Sum, {softmax_.depth});
    const Expr score = in_block(rewrite(
        softmax_.score, [&](const Expr& node) { return node == softmax_.dot ? dots : node; }));
    const Expr scores =
        added_.add("scores", per_key, select(keys_.exists, score, like(score, -HUGE_VAL)));
    const Expr maxima = add_over_keys("maxima", per_row, Reducer::Max, scores);
    const Expr powers = added_.add("powers", per_key, power(scores, maxima));
    const Expr weight = cast(score.type(), powers);
    const Expr totals = add_over_keys("totals", per_row, Reducer::Sum, weight);
    const Expr mixes = add_over_keys("mixes", joined({keys_.block}, mix_.axes), Reducer::Sum,
                                     weight * cast(score.type(), values));
    const Expr running = add_running(tuple_of({maxima, totals, mixes}),
                                     simplify(may_be_visible(score, keys_.within)), values);

    const Stage finish{mix_.tensor, mix_.axes, {}, Reducer::Sum, normalised(running, values)};
    state_.stage(mix_.tensor.name()).restart_with(finish);
    return {name_of(keys),   name_of(values), name_of(dots),  name_of(scores), name_of(maxima),
            name_of(powers), name_of(totals), name_of(mixes), name_of(running)};
  }

 private:
  [[nodiscard]] Expr in_block(const Expr& expr) const {
    return simplify(substitute(expr, {{softmax_.key, keys_.position}}));
  }

  /// A copy of `factor` in its stored type, by block, with `inner` as its last axes.
  Expr add_blocks_of(const std::string& part, const Expr& factor, const std::vector<Var>& inner) {
    const Expr stored = in_block(unwidened(factor));
    const std::vector<Var> outer = joined({keys_.block}, axes_in(stored, rows_));
    return added_.add(part, joined(joined(outer, {keys_.within}), inner),
                      select(keys_.exists, stored, like(stored, 0)));
  }

  Expr add_over_keys(const std::string& part, const std::vector<Var>& axes, Reducer reducer,
                     const Expr& term) {
    return added_.add(part, axes, term, reducer, {keys_.within}, keys_.count);
  }

  /// It is rounded to the type of the formula's weights, which tensor cores may need.
  [[nodiscard]] Expr power(const Expr& score, const Expr& maximum) const {
    const Expr shift = select(equal(maximum, like(score, -HUGE_VAL)), zero_, maximum);
    const Expr exact = unary(UnaryOp::Exp, score - shift);
    const DType stored = unwidened(softmax_.weight).type();
    const bool mixes_halves = is_half(stored) && unwidened(softmax_.value).type() == stored;
    // F16 has no range to spare, and no sum of its products overflows a float.
    if (mixes_halves && stored == DType::F16) return cast(stored, exact);
    const Expr scaled = exact * headroom(softmax_.key.extent(), exact.type());
    return mixes_halves ? cast(stored, scaled) : scaled;
  }

  /// What a block mixes under weights of zero: 0, or NaN if it has a value that is not finite.
  const Expr& unweighted(const Expr& values) {
    if (!unweighted_) {
      unweighted_ = add_over_keys("unweighted", axes_in(values, joined({keys_.block}, mix_.axes)),
                                  Reducer::Sum, cast(zero_.type(), values) * zero_);
    }
    return *unweighted_;
  }

  Expr add_running(Expr term, const Expr& is_visible, const Expr& values) {
    const bool skips = !is_visible.as_int();
    if (skips)
      term =
          select(is_visible, term, tuple_of({like(zero_, -HUGE_VAL), zero_, unweighted(values)}));
    Expr running = added_.add("running", mix_.axes, term, Reducer::Custom, {keys_.block});
    StageSchedule& added = state_.stage(name_of(running));
    added.stage.combiner = rescaling_sum(zero_.type());
    added.has_shortcut = skips;
    return running;
  }

  Expr normalised(const Expr& running, const Expr& values) {
    const Expr total = field(running, Total);
    const Expr mix = field(running, Mix);
    if (softmax_.bad_row == BadRow::NaN) return mix / total;
    if (softmax_.bad_row == BadRow::ZerosIfMasked)
      return select(equal(total, zero_), mix, mix / total);
    const Expr nothing = added_.add("dropped", axes_in(values, mix_.axes), unweighted(values),
                                    Reducer::Sum, {keys_.block});
    return select(total > zero_, mix / total, nothing);
  }

  ScheduleState& state_;
  const Stage& mix_;
  const Softmax& softmax_;
  BlockedAxis keys_;
  NewStages added_;
  Expr zero_;
  std::vector<Var> rows_, columns_;  // the axes along which the scores move, and the others
  std::optional<Expr> unweighted_;
};

}  // namespace

OnlineSoftmaxStages OnlineSoftmax::apply(ScheduleState& state) const {
  constexpr int64_t largest_block = 4096;
  require(0 < block && block <= largest_block, "a block must have 1 to {} keys, not {}",
          largest_block, block);
  const Stage mix = state.stage(stage).stage;
  const std::optional<Attention> attention = as_attention(mix, state.stage_lookup());
  require(attention && attention->softmax,
          "stage {} does not sum products of values with a softmax of another product", stage);
  std::vector<Tensor> replaced = attention->softmax->stages;
  replaced.push_back(mix.tensor);
  for (const Tensor& tensor : replaced) state.require_unplaced(tensor.name(), "rewrite");
  OnlineSoftmaxStages stages = SoftmaxRewriter(state, mix, *attention->softmax, block).run();
  replaced.pop_back();
  state.erase_unread(replaced);
  return stages;
}

}  // namespace hone
