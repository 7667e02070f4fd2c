#include "scatter.h"

#include <cmath>

#include "elementwise.h"
#include "wide_integers.h"

namespace hone {
namespace {

/// Adds pairs of a float and what rounding has lost of it (Knuth's two-sum).
Combiner compensated_sum(DType type) {
  const Expr zero = constant(type, 0.0);
  return {
      tuple_of({zero, zero}), [&](const Expr& a, const Expr& b) {
        const Expr x = field(a, 0);
        const Expr y = field(b, 0) + (field(a, 1) + field(b, 1));
        const Expr sum = x + y;
        const Expr taken = sum - x;
        const Expr lost = (x - (sum - taken)) + (y - taken);
        return tuple_of({sum, select(unary(UnaryOp::Abs, sum) < like(sum, HUGE_VAL), lost, zero)});
      }};
}

}  // namespace

Tensor scatter(const Node& node, GraphBuilder& graph, const Shape& extents, const Writes& writes) {
  const Tensor& x = node.input(0);
  require_same_type({x, node.input(2)});
  const std::string how = node.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (is_empty(node.input(2).shape())) return x;

  // Combines `term` of each write with `term` of the element that it reaches.
  const auto combined = [&](Reducer reducer, const ExprFunction& term,
                            const std::optional<Combiner>& own = {}) {
    const auto write = [&](const Indices& i, const Indices& k) {
      const auto [at, value] = writes(i, k);
      return Write{at, term(value)};
    };
    return graph.update(
        x.shape(), [&](const Indices& i) { return term(x(i)); }, reducer, extents, write, own);
  };
  if (how == "none") return combined(Reducer::Last, std::identity());
  if (how == "min" || how == "max")
    return combined(how == "min" ? Reducer::Min : Reducer::Max, std::identity());

  require_numbers({x});
  const ExprFunction wide = [](const Expr& value) { return widen(value); };
  if (how == "mul") return converted(graph, combined(Reducer::Product, wide), x.type());

  // Every write may reach the same element, where a long sum of floats would drift.
  const auto summed = [&] {
    constexpr int64_t short_sum = 256;
    if (!is_float(x.type()) || element_count(extents).range().max <= short_sum)
      return combined(Reducer::Sum, wide);
    const ExprFunction exact = [](const Expr& value) {
      return tuple_of({widen(value), like(widen(value), 0)});
    };
    const Tensor pairs = combined(Reducer::Custom, exact, compensated_sum(widen(x.type())));
    return graph.compute(x.shape(), [&](const Indices& i) { return field(pairs(i), 0); });
  };
  if (how == "add") return converted(graph, summed(), x.type());

  const Tensor counts = combined(Reducer::Sum, [](const Expr&) { return cast(DType::I64, 1); });
  if (!is_float(x.type())) {
    const Summation sum_of = [&](const ExprFunction& term) {
      return widened(combined(Reducer::Sum, term));
    };
    return graph.compute(x.shape(), integer_mean(x.type(), sum_of, widened(counts),
                                                 element_count(extents) + 1, Rounding::Down));
  }
  const Tensor sums = summed();
  return graph.compute(x.shape(), [&](const Indices& i) {
    return cast(x.type(), sums(i) / cast(sums.type(), counts(i)));
  });
}

}  // namespace hone
