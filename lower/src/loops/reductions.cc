#include "builder.h"
#include "hone/ir/simplify.h"
#include "long_sums.h"
#include "ownership.h"

namespace hone {
namespace {

/// On a GPU, each of a stage's accumulators belongs to the thread that adds to it.
Allocate accumulators(const Cursor& outside, const Scratch& part, const Stmt& body) {
  return {part.tensor, body, MemoryScope::Global, ownership(outside, part.tensor)};
}

}  // namespace

Stmt LoopBuilder::long_sum(const Cursor& outside, Loops loops) {
  const StageSchedule& schedule = outside.schedule();
  const Scratch total = scratch_for(schedule, outside.domain(), schedule.name() + "_total");
  totals_.insert_or_assign(schedule.name(), total);
  const Expr zero = identity(Reducer::Sum, total.tensor.type());
  const Stmt clear =
      for_elements(outside, loops, [&](const Cursor& at) { return store_in(total, at, zero); });
  const Stmt runs = reduction(outside, loops);
  const Stmt add_total = for_elements(outside, loops, [&](const Cursor& at) {
    return store(at, load_from(total, at), Reducer::Sum);
  });
  return accumulators(outside, total, sequence({clear, runs, add_total}));
}

Stmt LoopBuilder::carry_over(const Cursor& outside, Loops loops, const Expr& first) {
  const StageSchedule& schedule = outside.schedule();
  const Scratch& total = totals_.at(schedule.name());
  const Scratch sum = scratch_for(schedule, outside.domain(), schedule.name() + "_carried");
  const auto tile = tiles_.find(schedule.name());
  const auto part = [&](const Cursor& at) {
    return tile != tiles_.end() ? load_from(tile->second, at) : stored_so_far(at);
  };
  const Body add = [&](const Cursor& at) {
    return store_in(sum, at, load_from(total, at) + part(at));
  };
  const Body keep_error = [&](const Cursor& at) {
    const Expr error = rounding_error(load_from(total, at), part(at), load_from(sum, at));
    return tile != tiles_.end() ? store_in(tile->second, at, error) : store(at, error);
  };
  const Body keep_sum = [&](const Cursor& at) { return store_in(total, at, load_from(sum, at)); };
  std::vector<Stmt> steps;
  for (const Body& step : {add, keep_error, keep_sum})
    steps.push_back(for_elements(outside, loops, step));

  Cursor in_run = outside;
  in_run.enter(loops[0], first);
  Expr terms_before = 0;
  for (const Var& axis : schedule.stage.reduced)
    terms_before = terms_before + at_start(in_run, axis);
  return If{simplify(0 < terms_before), accumulators(outside, sum, sequence(steps)), {}};
}

Stmt LoopBuilder::reduction(const Cursor& outside, Loops loops) {
  const StageSchedule& schedule = outside.schedule();
  const Stage& stage = schedule.stage;
  const Expr zero = identity(stage);
  const auto clear = [&] {
    return for_elements(outside, loops, [&](const Cursor& at) { return store(at, zero); });
  };
  if (!schedule.cache_write && !spatial_loops(schedule, loops).empty()) {
    return sequence({clear(), nest(outside, loops, Reads::Yes, [&](const Cursor& at) {
                       return store(at, formula(at), stage.reducer);
                     })});
  }

  // A tile starts from what the reducing loops around it have summed so far.
  const size_t inside = schedule.cache_write
                            ? schedule.order.size() - schedule.position(*schedule.cache_write)
                            : loops.size();
  const Loops around = loops.first(loops.size() - inside);
  const bool always_runs =
      around.empty() || can_prove(element_count(extents_of(stage.reduced)) > 0);
  const Stmt tiles = nest(outside, around, Reads::Yes, [&](const Cursor& at) {
    Expr is_first = boolean(always_runs);
    for (const LoopId loop : around) {
      if (schedule.loops[loop].reduces) is_first = is_first && equal(at.value(loop).value(), 0);
    }
    return accumulate(at, loops.last(inside), simplify(is_first));
  });
  return always_runs ? tiles : sequence({clear(), tiles});
}

Stmt LoopBuilder::accumulate(const Cursor& outside, Loops loops, const Expr& is_first) {
  const StageSchedule& schedule = outside.schedule();
  const Stage& stage = schedule.stage;
  const Scratch tile = scratch_for(schedule, outside.domain(), schedule.name() + "_local");
  const auto start_from = [&](const std::function<Expr(const Cursor&)>& value) {
    return for_elements(outside, loops,
                        [&](const Cursor& at) { return store_in(tile, at, value(at)); });
  };
  const Expr zero = identity(stage);
  const Stmt start = branch(
      is_first, [&] { return start_from([&](const Cursor&) -> const Expr& { return zero; }); },
      [&] { return start_from([&](const Cursor& at) { return stored_so_far(at); }); });
  tiles_.emplace(schedule.name(), tile);
  const Stmt update = nest(outside, loops, Reads::Yes, [&](const Cursor& at) {
    return store_in(tile, at, formula(at), stage.reducer);
  });
  tiles_.erase(schedule.name());
  const Stmt write_back = for_elements(
      outside, loops, [&](const Cursor& at) { return store(at, load_from(tile, at)); });
  return accumulators(outside, tile, sequence({start, update, write_back}));
}

}  // namespace hone
