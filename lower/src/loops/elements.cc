#include "builder.h"
#include "hone/ir/simplify.h"
#include "padding.h"

namespace hone {
namespace {

/// A `Store` knows the four built-in reducers. Any other is written out.
Store make_store(const Stage& stage, const Load& target, const Expr& value,
                 std::optional<Reducer> reducer) {
  if (reducer != Reducer::Custom && reducer != Reducer::Last)
    return {target.tensor, target.indices, value, reducer};
  return {target.tensor, target.indices, combine(stage, target.tensor(target.indices), value)};
}

}  // namespace

Expr LoopBuilder::at_start(const Cursor& at, const Expr& expr) {
  const Stage& stage = at.schedule().stage;
  const Region domain = at.domain();
  Substitution values;
  for (const Var& axis : stage.axes) values.emplace(axis, domain[values.size()].min);
  for (const Var& axis : stage.reduced) values.emplace(axis, domain[values.size()].min);
  return substitute(expr, values);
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
  const Stage& stage = at.schedule().stage;
  Expr value = at_start(at, stage.value);
  if (needs_guard(state_, at.schedule())) {
    Indices terms;
    for (const Var& axis : stage.reduced) terms.push_back(at_start(at, axis));
    const Expr inside =
        in_bounds(element(at), stage.tensor.shape()) && in_bounds(terms, extents_of(stage.reduced));
    value = select(inside, value, identity(stage));
  }
  return localise(simplify(value));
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
      [&] { return Stmt(make_store(stage, *target.as<Load>(), update.term, stage.reducer)); },
      [] { return Stmt(); });
}

Expr LoopBuilder::load_from(const Scratch& tile, const Cursor& at) {
  return tile.tensor(relative(element(at), tile));
}

Stmt LoopBuilder::store_in(const Scratch& tile, const Cursor& at, const Expr& value,
                           std::optional<Reducer> reducer) {
  return make_store(at.schedule().stage, {tile.tensor, relative(element(at), tile)}, value,
                    reducer);
}

Stmt LoopBuilder::store(const Cursor& at, const Expr& value, std::optional<Reducer> reducer) const {
  const Expr target = localise(at.schedule().stage.tensor(element(at)));
  const Store store = make_store(at.schedule().stage, *target.as<Load>(), value, reducer);
  return branch(is_stored(at), [&] { return Stmt(store); }, [] { return Stmt(); });
}

}  // namespace hone
