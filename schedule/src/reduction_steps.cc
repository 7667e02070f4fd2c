// The primitives that cut a reduction into partial results.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/state.h"

namespace hone {
namespace {

/// The position of `loop` among the reduced axes of its stage, which is to be cut in order to
/// `action` it.
size_t reduced_axis(const ScheduleState& state, const LoopRef& loop, std::string_view action) {
  const StageSchedule& target = state.stage(loop.stage);
  state.require_plain_loops(loop.stage, action);
  const LoopId id = target.order[target.position(loop)];
  require(target.loops[id].reduces, "cannot {} loop {}: it does not reduce", action, loop);
  require(!is_update(target.stage), "cannot {} loop {}: its writes must be made in order", action,
          loop);
  return id - target.stage.axes.size();
}

Expr term_at(const Stage& whole, const Indices& element, const Indices& terms) {
  Substitution renamed;
  for (const Var& axis : whole.reduced) renamed.emplace(axis, terms[renamed.size()]);
  return substitute(whole.value_at(element), renamed);
}

/// Makes `loop`'s stage combine the results of `partials`, which lie along their dimension `dim`.
std::string combine_partials(ScheduleState& state, const LoopRef& loop, StageSchedule partials,
                             size_t dim) {
  StageSchedule& target = state.stage(loop.stage);
  const Tensor tensor = partials.stage.tensor;
  partials.stage.combiner = target.stage.combiner;
  partials.longest_run = target.longest_run;
  Stage total = target.stage;
  total.reduced = make_axes("k", {tensor.dim(dim)});
  Indices indices = as_indices(total.axes);
  indices.insert(indices.begin() + static_cast<ptrdiff_t>(dim), total.reduced[0]);
  total.value = tensor(indices);
  target.restart_with(std::move(total));
  state.insert_before(loop.stage, std::move(partials));
  return tensor.name();
}

/// The term where it `exists`. A product stays one, of factors that are zero elsewhere.
Expr guarded_term(const Stage& whole, const Expr& term, const Expr& exists) {
  const Binary* factors = as_binary(term, BinaryOp::Mul);
  if (!as_product(whole) || factors == nullptr) return select(exists, term, identity(whole));
  const auto guarded = [&](const Expr& factor) {
    const Expr stored = unwidened(factor);
    return cast(factor.type(), select(exists, stored, constant(stored.type(), int64_t{0})));
  };
  return guarded(factors->a) * guarded(factors->b);
}

}  // namespace

std::string FactorReduction::apply(ScheduleState& state) const {
  constexpr int64_t longest = 1 << 16;
  const size_t axis = reduced_axis(state, loop, "factor");
  require(factor > 0, "cannot factor loop {} by {}; the factor must be positive", loop, factor);
  require(0 <= run && run <= longest, "a run must have 0 to {} terms, not {}", longest, run);
  const StageSchedule& target = state.stage(loop.stage);
  const Stage& whole = target.stage;
  const Expr& extent = whole.reduced[axis].extent();
  Shape shape = whole.tensor.shape();
  shape.emplace_back(factor);
  Shape extents = extents_of(whole.reduced);
  extents[axis] = ceil_div(extent, Expr(factor) * std::max<int64_t>(run, 1));
  if (run > 0) extents.emplace_back(run);
  StageSchedule partials(
      reduce(state.unused_name(loop.stage + "_partial"), shape, whole.reducer, extents,
             [&](const Indices& i, Indices k) {
               k[axis] = k[axis] * factor + i.back();
               if (run > 0) k[axis] = k[axis] * run + k.back();
               return simplify(select(k[axis] < extent, term_at(whole, i, k), identity(whole)));
             }));
  if (target.term_limit && run == 0 && axis + 1 == whole.reduced.size()) {
    Stage limit = whole;
    limit.value = ceil_div(*target.term_limit, factor);
    partials.term_limit = limit.value_at(as_indices(partials.stage.axes));
  }
  return combine_partials(state, loop, std::move(partials), whole.axes.size());
}

std::string SplitReduction::apply(ScheduleState& state) const {
  const size_t axis = reduced_axis(state, loop, "split");
  require(0 < length && length <= INT32_MAX, "cannot split loop {} into parts of {}", loop, length);
  const StageSchedule& target = state.stage(loop.stage);
  require(!target.step_loop, "cannot split loop {}: it is part of a scan", loop);
  Stage whole = target.stage;
  const std::vector<Tensor> inputs = whole.inputs();
  // A part has a guard of its own, and so takes the side that is right everywhere.
  if (const auto* choice = whole.value.as<Select>(); choice != nullptr && target.has_shortcut)
    whole.value = Expr(choice->if_true);
  const Expr& extent = whole.reduced[axis].extent();
  Shape shape = whole.tensor.shape();
  shape.insert(shape.begin(), ceil_div(extent, length));
  Shape extents = extents_of(whole.reduced);
  extents[axis] = length;
  const Stage parts =
      reduce(state.unused_name(loop.stage + "_parts"), shape, whole.reducer, extents,
             [&](const Indices& i, Indices k) {
               k[axis] = i[0] * length + k[axis];
               const Expr term = term_at(whole, {i.begin() + 1, i.end()}, k);
               return simplify(guarded_term(whole, term, simplify(k[axis] < extent)));
             });
  std::string added = combine_partials(state, loop, StageSchedule(parts), 0);
  state.erase_unread(inputs);
  return added;
}

}  // namespace hone
