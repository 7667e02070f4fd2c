#include <algorithm>

#include "builder.h"
#include "flags.h"
#include "hone/ir/simplify.h"
#include "ownership.h"
#include "padding.h"
#include "prefetch.h"

namespace hone {
namespace {

/// Whether it fills shared memory from stages that are complete. Those come first in their loop, so
/// that a pipeline can run them ahead of the rest.
bool is_fetch(const ScheduleState& state, const StageSchedule& stage) {
  const auto is_complete = [&](const Tensor& input) {
    const StageSchedule* source = state.producer(input);
    return source == nullptr || (!source->location && !source->step_loop);
  };
  return stage.scope == MemoryScope::Shared &&
         std::ranges::all_of(stage.stage.inputs(), is_complete);
}

}  // namespace

Stmt LoopBuilder::with_attachments(const Cursor& at, LoopId loop,
                                   const std::function<Stmt()>& rest) {
  const LoopRef here = at.schedule().ref(loop);
  std::vector<Stmt> fetches;
  std::vector<Stmt> statements;
  std::vector<Allocate> allocations;
  std::unordered_map<Tensor, Region> regions;
  const StageSchedule* fallback = nullptr;
  for (const StageSchedule& producer : state_.stages()) {
    if (producer.location != here) continue;
    if (regions.empty()) regions = regions_needed(at, here);
    const Tensor& tensor = producer.stage.tensor;
    if (!regions.contains(tensor)) continue;
    if (producer.is_carried) {
      statements.push_back(produce(producer, regions.at(tensor)));
      continue;
    }
    const Scratch part = scratch_for(producer, regions.at(tensor), tensor.name());
    scratch_.insert_or_assign(tensor, part);
    Allocate& allocation = allocations.emplace_back(Allocate{part.tensor, {}, producer.scope});
    allocation.swizzle = producer.swizzle;
    if (producer.scope != MemoryScope::Shared)
      allocation.map = ownership(Cursor(producer, regions.at(tensor)), part.tensor);
    if (fallback == nullptr && can_skip(producer, at.schedule(), here)) {
      fallback = &producer;
    } else {
      (is_fetch(state_, producer) ? fetches : statements)
          .push_back(produce(producer, regions.at(tensor)));
    }
  }
  statements.insert(statements.begin(), fetches.begin(), fetches.end());
  statements.push_back(hints(at, here));
  statements.push_back(
      fallback == nullptr ? rest()
                          : with_fallback(at, *fallback, regions.at(fallback->stage.tensor), rest));
  return with_allocations({allocations.rbegin(), allocations.rend()}, sequence(statements));
}

Stmt LoopBuilder::with_shortcut(const Cursor& at, const Body& iteration) {
  const Stage& stage = at.schedule().stage;
  const auto* choice = stage.value.as<Select>();
  if (!at.schedule().has_shortcut || choice == nullptr) return iteration(at);
  const Region domain = at.domain();
  std::vector<std::pair<Var, Span>> spans;
  for (const Var& axis : iterated_axes(stage)) spans.emplace_back(axis, domain[spans.size()]);
  const auto with_formula = [&](const Expr& value) {
    StageSchedule side = at.schedule();
    side.stage.value = value;
    side.has_shortcut = false;
    Cursor on_side = at;
    on_side.follow(side);
    return iteration(on_side);
  };
  return branch(
      simplify(may_hold(choice->condition, spans)), [&] { return with_formula(choice->if_true); },
      [&] { return with_formula(choice->if_false); });
}

bool LoopBuilder::can_skip(const StageSchedule& producer, const StageSchedule& host,
                           const LoopRef& loop) const {
  if (!producer.read_only_if || (in_gpu_block_ && !in_gpu_thread_) || host.is_padded() ||
      state_.readers(producer.stage.tensor) != std::vector{&host} ||
      !host.reads(*producer.read_only_if)) {
    return false;
  }
  const StageSchedule& flags = *state_.producer(*producer.read_only_if);
  return flags.location == loop || !state_.runs_inside(flags, loop);
}

Stmt LoopBuilder::with_fallback(const Cursor& at, const StageSchedule& fallback,
                                const Region& region, const std::function<Stmt()>& rest) {
  const Tensor& flags = fallback.read_only_if.value();
  const Stmt computed = produce(fallback, region);
  const Stmt choosing = rest();
  const Region read = footprint(at.schedule().stage, at.domain(), flags, Clamping::WhereNeeded);
  return if_any_flag(scratch_.at(flags), read, sequence({computed, choosing}), choosing);
}

std::unordered_map<Tensor, Region> LoopBuilder::regions_needed(const Cursor& at,
                                                               const LoopRef& loop) const {
  std::unordered_map<Tensor, Region> regions;
  const auto add_reads = [&](const StageSchedule& reader, const Region& domain) {
    for (const StageSchedule& producer : state_.stages()) {
      const Tensor& tensor = producer.stage.tensor;
      if (!state_.runs_inside(producer, loop) || !reader.reads(tensor) ||
          !state_.is_movable(producer))
        continue;
      const Region read =
          footprint(reader.stage, domain, tensor, clamping_between(reader, producer));
      const auto [place, is_new] = regions.emplace(tensor, read);
      if (!is_new) place->second = hull(place->second, read);
    }
  };
  for (const StageSchedule& scan : state_.stages()) {
    if (!scan.is_carried || scan.location != loop) continue;
    Region& step = regions[scan.stage.tensor] = whole_region(scan.stage.tensor.shape());
    for (size_t dim = 0; dim < step.size(); ++dim) {
      if (state_.is_independent(at.schedule(), dim)) step[dim] = at.domain()[dim];
    }
    step[position_of(scan.stage.scan_axis.value(), scan.stage.axes)] = {
        at_start(at, at.schedule().stage.scan_axis.value()), 1};
  }
  add_reads(at.schedule(), at.domain());
  for (size_t i = state_.stages().size(); i-- > 0;) {
    const StageSchedule& reader = state_.stages()[i];
    if (!regions.contains(reader.stage.tensor)) continue;
    Region& region = regions.at(reader.stage.tensor);
    // One that is computed further in is rounded up from wherever each of its parts starts.
    for (size_t dim = 0; reader.is_padded() && reader.location != loop && dim < region.size();
         ++dim) {
      region[dim].extent = region[dim].extent + (reader.multiples[dim] - 1);
    }
    const Region domain = domain_for(reader, region);
    std::copy_n(domain.begin(), region.size(), region.begin());
    add_reads(reader, domain);
  }
  return regions;
}

Stmt LoopBuilder::hints(const Cursor& at, const LoopRef& loop) const {
  std::vector<Stmt> statements;
  for (const auto& [where, tensor, distance, lines] : at.schedule().prefetches) {
    if (where != loop) continue;
    if (const auto element = tensor == loop.stage ? later_write(at, distance) : std::nullopt)
      statements.push_back(prefetch_lines(*element, 0, lines));
    for (const Load& element : first_reads(at, tensor))
      statements.push_back(prefetch_lines(element, distance, lines));
  }
  for (const auto& [where, tensor] : at.schedule().panel_prefetches) {
    if (where != loop) continue;
    for (const Load& element : first_reads(at, tensor))
      statements.push_back(prefetch_next_panel(element, serial_loops_));
  }
  return sequence(statements);
}

std::optional<Load> LoopBuilder::later_write(const Cursor& at, int64_t distance) const {
  const Stage& stage = at.schedule().stage;
  const Var& last = stage.reduced.back();
  const Indices target =
      write_target(stage, *stage.value.as<Update>(), as_indices(stage.axes)).first;
  const Expr later = substitute(stage.tensor(target),
                                {{last, minimum(maximum(last + distance, 0), last.extent() - 1)}});
  // The positions are read ahead of their time, so all of them must be there already.
  for (const Load& load : loads_in(later)) {
    const StageSchedule* source = state_.producer(load.tensor);
    if (source != nullptr && source->location) return std::nullopt;
  }
  return *localise(simplify(at_start(at, later))).as<Load>();
}

std::vector<Load> LoopBuilder::first_reads(const Cursor& at, const std::string& name) const {
  std::vector<Load> reads;
  for (const auto& [tensor, indices] : loads_in(at.schedule().stage.value)) {
    // A hint must itself read nothing, and its tensor may not have been computed yet.
    const bool direct = loads_in(tensor(indices)).size() == 1;
    const bool ready = std::ranges::none_of(state_.stages(), [&](const StageSchedule& other) {
      return other.name() == name && other.location;
    });
    if (tensor.name() != name || tensor.rank() == 0 || !tensor.fields().empty() || !direct ||
        !ready)
      continue;
    reads.push_back(*localise(simplify(at_start(at, tensor(indices)))).as<Load>());
  }
  return reads;
}

}  // namespace hone
