// The primitives that change the loops of one stage.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/schedule/state.h"
#include "hone/target/instructions.h"

namespace hone {
namespace {

/// The place of a loop that may still be replaced or given a kind.
size_t serial_position(const StageSchedule& stage, const LoopRef& loop, std::string_view action) {
  const size_t position = stage.position(loop);
  const LoopKind kind = stage.loops[stage.order[position]].kind;
  require(kind == LoopKind::Serial, "cannot {} loop {}: it is already {}", action, loop, kind);
  return position;
}

Loop& serial_loop(StageSchedule& stage, const LoopRef& loop, std::string_view action) {
  return stage.loops[stage.order[serial_position(stage, loop, action)]];
}

/// Lets the iterations of `loop` run at the same time.
void share_out(ScheduleState& state, const LoopRef& loop, LoopKind kind, std::string_view action) {
  Loop& target = serial_loop(state.stage(loop.stage), loop, action);
  require(!target.is_sequential, "cannot {} loop {}: its iterations must run in order", action,
          loop);
  require(!target.reduces, "cannot {} loop {}: it reduces; factor the reduction first", action,
          loop);
  target.kind = kind;
}

Loop& block_loop(ScheduleState& state, const LoopRef& loop) {
  StageSchedule& stage = state.stage(loop.stage);
  Loop& target = stage.loops[stage.order.front()];
  require(stage.position(loop) == 0 && target.kind == LoopKind::GpuBlock,
          "loop {} is not the outermost, and bound to blocks", loop);
  return target;
}

/// The stage of `loop`, once it is known to have room there for a prefetch of `tensor`.
StageSchedule& prefetching_stage(ScheduleState& state, const LoopRef& loop,
                                 const std::string& tensor) {
  StageSchedule& stage = state.stage(loop.stage);
  stage.require_room_in(loop);
  const bool is_updated = is_update(stage.stage) && tensor == stage.name();
  require(is_updated || std::ranges::count(stage.stage.inputs(), tensor, &Tensor::name) > 0,
          "cannot prefetch {}: stage {} does not read it", tensor, stage.name());
  return stage;
}

/// The instruction and then its loads, once they are known to be in the table.
std::vector<std::string> instructions_for(const Tensorize& step) {
  if (step.instruction.empty()) {
    require(step.loads.empty(), "loop {} names loads, but no instruction for them", step.loop);
    return {};
  }
  const Instruction& row = instruction_named(step.instruction);
  std::vector<std::string> names{row.name};
  for (const std::string& load : step.loads) {
    require(names.size() < row.operands.size() &&
                row.operands[names.size()].scope == MemoryScope::Registers,
            "{} has no operand x{} in registers for {} to load", row.name, names.size() - 1, load);
    names.push_back(load.empty() ? load : instruction_named(load).name);
  }
  return names;
}

}  // namespace

void Sample::apply(ScheduleState& /*state*/) const {
  require(std::ranges::count(options, value) > 0, "{} is not an option of {}", value, decision);
}

std::pair<LoopRef, LoopRef> Split::apply(ScheduleState& state) const {
  constexpr int64_t largest_factor = int64_t{1} << 40;
  StageSchedule& stage = state.stage(loop.stage);
  const size_t position = serial_position(stage, loop, "split");
  require(0 < factor && factor <= largest_factor,
          "cannot split loop {} by {}; the factor must be from 1 to 2^40", loop, factor);

  const LoopId whole = stage.order[position];
  const LoopId outer = stage.loops.size();
  const LoopId inner = outer + 1;
  Loop half{.reduces = stage.loops[whole].reduces,
            .is_sequential = stage.loops[whole].is_sequential,
            .split_from = whole};
  stage.loops[whole].halves = {outer, inner, factor, tail};
  for (const std::string side : {"outer", "inner"}) {
    half.name = loop.name + (state.workload().is_named_copy() ? "." + side : side.substr(0, 1));
    stage.loops.push_back(half);
  }
  stage.order[position] = inner;
  stage.order.insert(stage.order.begin() + static_cast<ptrdiff_t>(position), outer);
  return {stage.ref(outer), stage.ref(inner)};
}

LoopRef Fuse::apply(ScheduleState& state) const {
  require(loops.size() >= 2, "fusing takes two loops or more");
  StageSchedule& stage = state.stage(loops[0].stage);
  const size_t first = stage.position(loops[0]);
  Loop fused{.reduces = stage.loops[stage.order[first]].reduces};
  for (size_t i = 0; i < loops.size(); ++i) {
    require(serial_position(stage, loops[i], "fuse") == first + i,
            "cannot fuse loop {}: it is not directly inside the one before; reorder first",
            loops[i]);
    const LoopId part = stage.order[first + i];
    require(stage.loops[part].reduces == fused.reduces,
            "cannot fuse {} with {}: only one of them reduces", loops[i], loops[0]);
    require(!stage.loops[part].is_sequential,
            "cannot fuse loop {}: its iterations must run in order", loops[i]);
    fused.name += (i == 0 ? "" : "_") + loops[i].name;
    fused.parts.push_back(part);
  }
  // The mark keeps "i0_i1" split in two apart from "i0" fused with a half of "i1".
  fused.name += "_f";

  const LoopId id = stage.loops.size();
  for (const LoopId part : fused.parts) stage.loops[part].fused_into = id;
  stage.loops.push_back(std::move(fused));
  const auto place = stage.order.begin() + static_cast<ptrdiff_t>(first);
  *place = id;
  stage.order.erase(place + 1, place + std::ssize(loops));
  return stage.ref(id);
}

void Reorder::apply(ScheduleState& state) const {
  require(!loops.empty(), "reordering takes at least one loop");
  StageSchedule& stage = state.stage(loops[0].stage);
  std::vector<size_t> places;
  std::vector<LoopId> moved;
  for (const LoopRef& loop : loops) {
    require(std::ranges::count(loops, loop) == 1, "loop {} is listed twice", loop);
    places.push_back(stage.position(loop));
    moved.push_back(stage.order[places.back()]);
  }
  std::ranges::sort(places);
  for (size_t i = 0; i < places.size(); ++i) stage.order[places[i]] = moved[i];
}

void Parallel::apply(ScheduleState& state) const {
  share_out(state, loop, LoopKind::Parallel, "parallelise");
}
void BindBlocks::apply(ScheduleState& state) const {
  share_out(state, loop, LoopKind::GpuBlock, "bind");
}
void BindThreads::apply(ScheduleState& state) const {
  share_out(state, loop, LoopKind::GpuThread, "bind");
}

void Persist::apply(ScheduleState& state) const {
  require(0 < blocks && blocks <= INT32_MAX, "loop {} cannot have {} blocks", loop, blocks);
  block_loop(state, loop).blocks = blocks;
}

void LaunchEarly::apply(ScheduleState& state) const { block_loop(state, loop).is_early = true; }

void Vectorize::apply(ScheduleState& state) const {
  StageSchedule& stage = state.stage(loop.stage);
  Loop& target = serial_loop(stage, loop, "vectorize");
  require(stage.position(loop) + 1 == stage.order.size(),
          "cannot vectorize loop {}: it is not the innermost; reorder first", loop);
  require(!target.is_sequential, "cannot vectorize loop {}: its iterations must run in order",
          loop);
  require(!target.reduces || !stage.stage.combiner,
          "cannot vectorize loop {}: it reduces by a combiner; factor the reduction, and vectorize "
          "the partial results",
          loop);
  target.kind = LoopKind::Vectorized;
}

void Unroll::apply(ScheduleState& state) const {
  serial_loop(state.stage(loop.stage), loop, "unroll").kind = LoopKind::Unrolled;
}

void Tensorize::apply(ScheduleState& state) const {
  StageSchedule& stage = state.stage(loop.stage);
  Loop& target = serial_loop(stage, loop, "tensorize");
  if (target.reduces) {
    const auto computes = [&](const Instruction& row) { return !row.unify(stage.stage).empty(); };
    require(std::ranges::any_of(all_instructions(), computes),
            "cannot tensorize loop {}: no instruction reduces {}", loop, stage.stage.value);
  } else {
    require(!stage.stage.is_reduction() && stage.position(loop) + 1 == stage.order.size(),
            "cannot tensorize loop {}: it neither reduces nor is the innermost of a copy", loop);
  }
  target.instructions = instructions_for(*this);
  target.kind = LoopKind::Tensorized;
}

void CacheWrite::apply(ScheduleState& state) const {
  StageSchedule& stage = state.stage(loop.stage);
  require(stage.loops[stage.order[stage.position(loop)]].reduces,
          "cannot accumulate for the duration of loop {}: it does not reduce", loop);
  require(!is_update(stage.stage), "update {} writes at computed positions, so it has no tile",
          stage.name());
  require(!stage.cache_write, "stage {} already accumulates locally", stage.name());
  stage.cache_write = loop;
}

void PrefetchAhead::apply(ScheduleState& state) const {
  StageSchedule& stage = prefetching_stage(state, loop, tensor);
  require(0 < lines && lines <= 64, "cannot prefetch {} lines at once; ask for 1 to 64", lines);
  stage.prefetches.push_back(*this);
}

void PrefetchNext::apply(ScheduleState& state) const {
  prefetching_stage(state, loop, tensor).panel_prefetches.push_back(*this);
}

void Pipeline::apply(ScheduleState& state) const {
  constexpr int64_t deepest = 16;
  require(2 <= depth && depth <= deepest, "a pipeline's depth must be from 2 to {}, not {}",
          deepest, depth);
  serial_loop(state.stage(loop.stage), loop, "pipeline").depth = depth;
}

void DoubleBuffer::apply(ScheduleState& state) const { Pipeline{loop, 2}.apply(state); }

void Pad::apply(ScheduleState& state) const {
  constexpr int64_t largest = 1 << 16;
  StageSchedule& padded = state.stage(stage);
  const size_t axes = padded.stage.axes.size() + padded.stage.reduced.size();
  require(!has_fixed_axes(padded.stage) && !padded.initialises && !padded.step_loop,
          "cannot pad stage {}: it is part of a scan or an update", stage);
  require(multiples.size() == axes, "stage {} has {} axes, but is given {} multiples", stage, axes,
          multiples.size());
  for (const int64_t multiple : multiples) {
    require(0 < multiple && multiple <= largest,
            "cannot pad stage {} to multiples of {}; they must be from 1 to {}", stage, multiple,
            largest);
  }
  padded.multiples = multiples;
}

void Specialize::apply(ScheduleState& state) const {
  StageSchedule& stage = state.stage(loop.stage);
  stage.require_room_in(loop);
  stage.loops[stage.order[stage.position(loop)]].specialized = true;
}

}  // namespace hone
