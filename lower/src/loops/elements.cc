#include <algorithm>

#include "builder.h"
#include "hone/ir/simplify.h"
#include "padding.h"

namespace hone {
namespace {

/// The first value of each axis and reduced axis.
Substitution start_of(const Cursor& at) {
  const Stage& stage = at.schedule().stage;
  const Region domain = at.domain();
  Substitution values;
  for (const Var& axis : stage.axes) values.emplace(axis, domain[values.size()].min);
  for (const Var& axis : stage.reduced) values.emplace(axis, domain[values.size()].min);
  return values;
}

/// The variables of the innermost loops, from the inside, as far as those are unrolled and whole.
std::vector<Var> unrolled_axes(const Cursor& at) {
  const StageSchedule& schedule = at.schedule();
  std::vector<Var> loops;
  for (size_t place = schedule.order.size(); place-- > 0;) {
    const LoopId loop = schedule.order[place];
    const std::optional<Var> var = Var::from(at.value(loop).value_or(0));
    if (schedule.loops[loop].kind != LoopKind::Unrolled || schedule.loops[loop].reduces || !var ||
        !var->extent().as_int())
      break;
    loops.push_back(*var);
  }
  return loops;
}

/// The tuple at `target`, with which a term is about to be combined. A field that is the same in
/// all iterations of the innermost loops, as a row's maximum is for its columns, is read where the
/// last of them keeps it. A GPU's compiler then sees one value, and not one for each iteration.
Expr tuple_so_far(const ScheduleState& state, const Cursor& at, const Load& target) {
  // It must be so for every term, since a shortcut or a peeled step may have code of its own.
  Substitution element = start_of(at);
  for (const Var& axis : at.schedule().stage.reduced) element.erase(axis);
  const Expr term = simplify(guarded_formula(state, state.stage(at.schedule().name()), element));
  const Expr own = target.tensor(target.indices);
  const auto with = [&](const std::vector<bool>& alike, const Expr& last) {
    std::vector<Expr> fields;
    fields.reserve(alike.size());
    for (const bool is_alike : alike) fields.push_back(field(is_alike ? last : own, fields.size()));
    return tuple_of(fields);
  };
  std::vector<bool> alike(target.tensor.fields().size(), true);
  Expr last = own;
  for (const Var& loop : unrolled_axes(at)) {
    const Expr further = simplify(substitute(last, {{loop, loop.extent() - 1}}));
    std::vector<bool> still = alike;
    for (std::vector<bool> before; before != still;) {
      before = still;
      const Expr next = combine(at.schedule().stage, with(before, further), term);
      for (size_t k = 0; k < still.size(); ++k) still[k] = before[k] && !uses(field(next, k), loop);
    }
    if (std::ranges::count(still, true) == 0) break;
    alike = still;
    last = further;
  }
  return with(alike, last);
}

}  // namespace

Expr LoopBuilder::at_start(const Cursor& at, const Expr& expr) {
  return substitute(expr, start_of(at));
}

Indices LoopBuilder::element(const Cursor& at) {
  const Region domain = at.domain();
  Indices indices;
  for (size_t dim = 0; dim < at.schedule().stage.axes.size(); ++dim)
    indices.push_back(domain[dim].min);
  return indices;
}

Expr LoopBuilder::localise(const Expr& expr) const {
  return rewrite(expr, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    const auto found = load != nullptr ? scratch_.find(load->tensor) : scratch_.end();
    return found == scratch_.end() ? node
                                   : found->second.tensor(relative(load->indices, found->second));
  });
}

Expr LoopBuilder::formula(const Cursor& at) const {
  return localise(simplify(guarded_formula(state_, at.schedule(), start_of(at))));
}

Expr LoopBuilder::is_stored(const Cursor& at) {
  const StageSchedule& schedule = at.schedule();
  if (!schedule.is_padded() || schedule.location) return boolean(true);
  return in_bounds(element(at), schedule.stage.tensor.shape());
}

Expr LoopBuilder::stored_so_far(const Cursor& at) const {
  const Stage& stage = at.schedule().stage;
  return select(is_stored(at), localise(stage.tensor(element(at))), identity(stage));
}

Stmt LoopBuilder::write(const Cursor& at) const {
  const Stage& stage = at.schedule().stage;
  const Expr here = formula(at);
  const Update& update = *here.as<Update>();
  const auto [indices, is_reached] = write_target(stage, update, element(at));
  const Expr target = localise(stage.tensor(indices));
  return branch(
      is_reached,
      [&] { return Stmt(make_store(at, *target.as<Load>(), update.term, stage.reducer)); },
      [] { return Stmt(); });
}

Store LoopBuilder::make_store(const Cursor& at, const Load& target, const Expr& value,
                              std::optional<Reducer> reducer) const {
  if (reducer != Reducer::Custom && reducer != Reducer::Last)
    return {target.tensor, target.indices, value, reducer};
  const StageSchedule& schedule = at.schedule();
  const bool shares_fields = in_gpu_block_ && value.type() == DType::Tuple &&
                             !is_update(schedule.stage) &&
                             (schedule.location || schedule.cache_write);
  const Expr so_far =
      shares_fields ? tuple_so_far(state_, at, target) : target.tensor(target.indices);
  return {target.tensor, target.indices, combine(schedule.stage, so_far, value)};
}

Expr LoopBuilder::load_from(const Scratch& tile, const Cursor& at) {
  return tile.tensor(relative(element(at), tile));
}

Stmt LoopBuilder::store_in(const Scratch& tile, const Cursor& at, const Expr& value,
                           std::optional<Reducer> reducer) const {
  return make_store(at, {tile.tensor, relative(element(at), tile)}, value, reducer);
}

Stmt LoopBuilder::store(const Cursor& at, const Expr& value, std::optional<Reducer> reducer) const {
  const Expr target = localise(at.schedule().stage.tensor(element(at)));
  const Store store = make_store(at, *target.as<Load>(), value, reducer);
  return branch(is_stored(at), [&] { return Stmt(store); }, [] { return Stmt(); });
}

}  // namespace hone
