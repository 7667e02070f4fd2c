// The primitives that change the loops of one stage.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/schedule/draft.h"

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
void share_out(Draft& draft, const LoopRef& loop, LoopKind kind, std::string_view action) {
  Loop& target = serial_loop(draft.stage(loop.stage), loop, action);
  require(!target.reduces, "cannot {} loop {}: it reduces; factor the reduction first", action,
          loop);
  target.kind = kind;
}

/// The stage of `loop`, once it is known to have room there for a prefetch of `tensor`.
StageSchedule& prefetching_stage(Draft& draft, const LoopRef& loop, const std::string& tensor) {
  StageSchedule& stage = draft.stage(loop.stage);
  stage.require_room_in(loop);
  require(std::ranges::count(stage.stage.inputs(), tensor, &Tensor::name) > 0,
          "cannot prefetch {}: stage {} does not read it", tensor, stage.name());
  return stage;
}

}  // namespace

void Sample::apply(Draft& /*draft*/) const {
  require(std::ranges::count(options, value) > 0, "{} is not an option of {}", value, decision);
}

std::pair<LoopRef, LoopRef> Split::apply(Draft& draft) const {
  constexpr int64_t largest_factor = int64_t{1} << 40;
  StageSchedule& stage = draft.stage(loop.stage);
  const size_t position = serial_position(stage, loop, "split");
  require(0 < factor && factor <= largest_factor,
          "cannot split loop {} by {}; the factor must be from 1 to 2^40", loop, factor);

  const LoopId whole = stage.order[position];
  const LoopId outer = stage.loops.size();
  const LoopId inner = outer + 1;
  const bool reduces = stage.loops[whole].reduces;
  stage.loops[whole].halves = {outer, inner, factor, tail};
  stage.loops.push_back({.name = loop.name + "o", .reduces = reduces, .split_from = whole});
  stage.loops.push_back({.name = loop.name + "i", .reduces = reduces, .split_from = whole});
  stage.order[position] = inner;
  stage.order.insert(stage.order.begin() + static_cast<ptrdiff_t>(position), outer);
  return {stage.ref(outer), stage.ref(inner)};
}

LoopRef Fuse::apply(Draft& draft) const {
  require(loops.size() >= 2, "fusing takes two loops or more");
  StageSchedule& stage = draft.stage(loops[0].stage);
  const size_t first = stage.position(loops[0]);
  Loop fused{.reduces = stage.loops[stage.order[first]].reduces};
  for (size_t i = 0; i < loops.size(); ++i) {
    require(serial_position(stage, loops[i], "fuse") == first + i,
            "cannot fuse loop {}: it is not directly inside the one before; reorder first",
            loops[i]);
    const LoopId part = stage.order[first + i];
    require(stage.loops[part].reduces == fused.reduces,
            "cannot fuse {} with {}: only one of them reduces", loops[i], loops[0]);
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

void Reorder::apply(Draft& draft) const {
  require(!loops.empty(), "reordering takes at least one loop");
  StageSchedule& stage = draft.stage(loops[0].stage);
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

void Parallel::apply(Draft& draft) const {
  share_out(draft, loop, LoopKind::Parallel, "parallelise");
}
void BindBlocks::apply(Draft& draft) const { share_out(draft, loop, LoopKind::GpuBlock, "bind"); }
void BindThreads::apply(Draft& draft) const { share_out(draft, loop, LoopKind::GpuThread, "bind"); }

void Vectorize::apply(Draft& draft) const {
  StageSchedule& stage = draft.stage(loop.stage);
  Loop& target = serial_loop(stage, loop, "vectorize");
  require(stage.position(loop) + 1 == stage.order.size(),
          "cannot vectorize loop {}: it is not the innermost; reorder first", loop);
  target.kind = LoopKind::Vectorized;
}

void Unroll::apply(Draft& draft) const {
  serial_loop(draft.stage(loop.stage), loop, "unroll").kind = LoopKind::Unrolled;
}

void Tensorize::apply(Draft& draft) const {
  StageSchedule& stage = draft.stage(loop.stage);
  Loop& target = serial_loop(stage, loop, "tensorize");
  require(
      target.reduces && stage.stage.reducer == Reducer::Sum && narrow_factors(stage.stage.value),
      "cannot tensorize loop {}: it does not sum products of 8-bit integers or of halves", loop);
  target.kind = LoopKind::Tensorized;
}

void CacheWrite::apply(Draft& draft) const {
  StageSchedule& stage = draft.stage(loop.stage);
  require(stage.loops[stage.order[stage.position(loop)]].reduces,
          "cannot accumulate for the duration of loop {}: it does not reduce", loop);
  require(!stage.cache_write, "stage {} already accumulates locally", stage.name());
  stage.cache_write = loop;
}

void PrefetchAhead::apply(Draft& draft) const {
  StageSchedule& stage = prefetching_stage(draft, loop, tensor);
  require(0 < lines && lines <= 64, "cannot prefetch {} lines at once; ask for 1 to 64", lines);
  stage.prefetches.push_back(*this);
}

void PrefetchNext::apply(Draft& draft) const {
  prefetching_stage(draft, loop, tensor).panel_prefetches.push_back(*this);
}

void DoubleBuffer::apply(Draft& draft) const {
  serial_loop(draft.stage(loop.stage), loop, "double-buffer").double_buffered = true;
}

void Pad::apply(Draft& draft) const {
  constexpr int64_t largest = 1 << 16;
  StageSchedule& padded = draft.stage(stage);
  const size_t axes = padded.stage.axes.size() + padded.stage.reduced.size();
  require(multiples.size() == axes, "stage {} has {} axes, but is given {} multiples", stage, axes,
          multiples.size());
  for (const int64_t multiple : multiples) {
    require(0 < multiple && multiple <= largest,
            "cannot pad stage {} to multiples of {}; they must be from 1 to {}", stage, multiple,
            largest);
  }
  padded.multiples = multiples;
}

void Specialize::apply(Draft& draft) const {
  StageSchedule& stage = draft.stage(loop.stage);
  stage.require_room_in(loop);
  stage.loops[stage.order[stage.position(loop)]].specialized = true;
}

}  // namespace hone
