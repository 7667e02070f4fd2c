#include "long_sums.h"

#include <algorithm>
#include <cmath>

#include "hone/core/arithmetic.h"
#include "hone/ir/restate.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The most terms in a run. Equal terms drift most, by 1.5e-8 of their sum for each one. A product
/// seldom has such terms, and has a tile of accumulators to carry over.
int64_t longest_run(const Stage& stage) {
  const Binary* term = as_binary(stage.value, BinaryOp::Mul);
  const auto varies = [&](const Expr& factor) {
    return std::ranges::any_of(stage.reduced, [&](const Var& axis) { return uses(factor, axis); });
  };
  return term != nullptr && term->a != term->b && varies(term->a) && varies(term->b)
             ? longest_run_of_products
             : 256;
}

}  // namespace

std::optional<Runs> runs_of(const StageSchedule& schedule) {
  const Stage& stage = schedule.stage;
  if (stage.reducer != Reducer::Sum || !is_float(stage.tensor.type()) || is_update(stage))
    return std::nullopt;
  const int64_t longest = schedule.longest_run.value_or(longest_run(stage));
  int64_t terms = 1;  // that one iteration adds to an accumulator
  for (size_t place = schedule.order.size(); place-- > 0;) {
    const LoopId id = schedule.order[place];
    const Loop& loop = schedule.loops[id];
    if (!loop.reduces || loop.kind == LoopKind::Vectorized) continue;
    const int64_t extent = std::max<int64_t>(1, schedule.whole_extent(id).range().max);
    const int64_t fitting = std::max<int64_t>(1, longest / terms);
    if (extent > fitting && loop.kind == LoopKind::Serial)
      return Runs{id, ceil_div(extent, ceil_div(extent, fitting))};
    terms = std::min(terms * std::min(extent, longest), longest);
  }
  return std::nullopt;
}

Stmt in_runs(const For& loop, int64_t length,
             const std::function<Stmt(const Expr&, const For&)>& make_run) {
  const Expr& extent = loop.var.extent();
  const Var run(loop.var.name() + "_run", simplify(ceil_div(extent, length)));
  const Expr first = run * length;
  const Var within(loop.var.name(), simplify(minimum(length, extent - first)));
  const For inner{within, loop.kind, restate(loop.body, {{{loop.var, first + within}}})};
  return For{run, loop.kind, make_run(first, inner)};
}

Expr rounding_error(const Expr& total, const Expr& part, const Expr& sum) {
  return select(unary(UnaryOp::Abs, sum) < constant(sum.type(), HUGE_VAL), total - sum + part,
                constant(sum.type(), 0.0));
}

}  // namespace hone
