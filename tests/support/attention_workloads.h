#pragma once
// Attention and variance, spelled in the ways that models spell them.
#include "hone/ir/attention.h"
#include "support/sample_workloads.h"

namespace hone::samples {

enum class Mask : uint8_t { None, Causal, Window, Given };

struct AttentionForm {
  Expr queries = 19, keys = 19;
  std::vector<Var> symbols;
  Mask mask = Mask::None;
  BadRow bad_row = BadRow::NaN;
  int64_t heads = 2;
  /// How many heads share their keys and values.
  int64_t sharing = 1;
  int64_t depth = 8;
  /// Of the operands, and of the weights.
  DType type = DType::F32;
};

/// Its operands are the queries, the keys, the values and, if it is given, the mask.
inline Workload attention(const AttentionForm& form) {
  const auto& [queries, keys, symbols, mask, bad_row, heads, sharing, depth, type] = form;
  const Tensor q("x", type, {heads, queries, depth});
  const Tensor k("x", type, {heads / sharing, keys, depth});
  const Tensor v("x", type, {heads / sharing, keys, depth});
  const auto wide = [](const Expr& value) { return cast(DType::F32, value); };
  const Tensor given("mask", DType::Bool, {queries, keys});
  const Shape square{heads, queries, keys};
  const Shape rows{heads, queries};
  const Stage dots =
      reduce("dots", square, Reducer::Sum, {depth}, [&](const Indices& i, const Indices& r) {
        return wide(q(i[0], i[1], r[0])) * wide(k(i[0] / form.sharing, i[2], r[0]));
      });
  const Stage scores = compute("scores", square, [&](const Indices& i) {
    const Expr own = i[1] + form.keys - form.queries;
    const std::array visible{boolean(true), i[2] <= own, i[2] <= own && own - 5 <= i[2],
                             given(i[1], i[2])};
    return select(visible.at(static_cast<size_t>(form.mask)), dots.tensor(i) / real(8),
                  real(-HUGE_VAL));
  });
  const auto along_rows = [&](Reducer reducer, const Stage& stage) {
    return reduce("row", rows, reducer, {form.keys}, [&](const Indices& i, const Indices& r) {
      return stage.tensor(i[0], i[1], r[0]);
    });
  };
  const Expr is_guarded = boolean(bad_row == BadRow::ZerosIfMasked);
  const Stage top = along_rows(Reducer::Max, scores);
  const Stage powers = compute("powers", square, [&](const Indices& i) {
    const Expr most = top.tensor(i[0], i[1]);
    return unary(UnaryOp::Exp, scores.tensor(i) - select(is_guarded && equal(most, real(-HUGE_VAL)),
                                                         real(0), most));
  });
  const Stage total = along_rows(Reducer::Sum, powers);
  const Stage weights = compute("weights", square, [&](const Indices& i) {
    const Expr sum = total.tensor(i[0], i[1]);
    const Expr weight =
        powers.tensor(i) * select(is_guarded && equal(sum, real(0)), sum, real(1) / sum);
    return form.bad_row == BadRow::Zeros ? select(not_equal(weight, weight), real(0), weight)
                                         : weight;
  });
  const Stage out =
      reduce("out", q.shape(), Reducer::Sum, {keys}, [&](const Indices& i, const Indices& r) {
        return wide(cast(form.type, weights.tensor(i[0], i[1], r[0]))) *
               wide(v(i[0] / form.sharing, r[0], i[2]));
      });
  std::vector<Operand> operands{{q}, {k}, {v}};
  if (mask == Mask::Given) operands.push_back({given});
  return {operands, {dots, scores, top, powers, total, weights, out}, {out.tensor}, symbols};
}

/// Every mask and guard, at lengths that end inside a block.
inline std::vector<Sample> attentions() {
  const Var m = Var::symbol("m");
  const Var n = Var::symbol("n");
  constexpr double margin = 1e-4;
  return {{"attention_long", attention({.queries = 13, .keys = 70}), {{}}, margin},
          {"attention_causal", attention({n, n, {n}, Mask::Causal}), {{70}, {1}, {64}}, margin},
          // With more queries than keys, the first see nothing.
          {"attention_window_grouped",
           attention({m, n, {m, n}, Mask::Window, BadRow::ZerosIfMasked, 4, 2}),
           {{9, 75}, {7, 3}},
           margin},
          {"attention_masked",
           attention({5, n, {n}, Mask::Given, BadRow::Zeros}),
           {{67}, {1}},
           margin}};
}

/// The sum of the squared deviations from the mean over `length`, for each of `channels`.
inline Workload spread(const Expr& length, int64_t channels, const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({length, channels});
  const Stage total = reduce("total", {channels}, Reducer::Sum, {length},
                             [&](const Indices& i, const Indices& k) { return x(k[0], i[0]); });
  const Stage squares = reduce(
      "squares", {channels}, Reducer::Sum, {length}, [&](const Indices& i, const Indices& k) {
        const Expr deviation = x(k[0], i[0]) - total.tensor(i) / cast(DType::F32, length);
        return deviation * deviation;
      });
  return {{{x}}, {total, squares}, {squares.tensor}, symbols};
}

}  // namespace hone::samples
