#include "fit.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

/// The axis, or reduced axis, that `loop` is part of; for a fused loop, each of them.
void add_axes(const StageSchedule& schedule, LoopId loop, std::vector<LoopId>& axes) {
  const Loop& self = schedule.loops[loop];
  if (self.split_from) return add_axes(schedule, *self.split_from, axes);
  if (self.parts.empty()) axes.push_back(loop);
  for (const LoopId part : self.parts) add_axes(schedule, part, axes);
}

/// `loop`, or the parts that it was split into, from the outermost.
void add_parts(const StageSchedule& schedule, LoopId loop, std::vector<LoopId>& parts) {
  const auto& halves = schedule.loops[loop].halves;
  if (!halves) return parts.push_back(loop);
  add_parts(schedule, halves->outer, parts);
  add_parts(schedule, halves->inner, parts);
}

/// Whether each step along `loop` needs nothing but what earlier steps made at the same index.
bool is_independent(const ScheduleState& state, const StageSchedule& scan, LoopId loop) {
  std::vector<LoopId> axes;
  add_axes(scan, loop, axes);
  return std::ranges::all_of(axes, [&](LoopId axis) { return state.is_independent(scan, axis); });
}

/// The steps of a scan, and the writes of an update, keep their order.
void check_sequence(const ScheduleState& state, const StageSchedule& schedule) {
  std::vector<LoopId> wanted;
  for (LoopId loop = 0; loop < schedule.loops.size(); ++loop) {
    if (schedule.loops[loop].is_sequential && !schedule.loops[loop].split_from)
      add_parts(schedule, loop, wanted);
  }
  auto next = wanted.begin();
  for (const LoopId loop : schedule.order) {
    if (next == wanted.end()) return;
    const bool is_next = loop == *next;
    require(
        is_next || (!schedule.loops[loop].is_sequential && is_independent(state, schedule, loop)),
        "loop {} must run inside {}, which needs what its earlier iterations made",
        schedule.ref(loop), schedule.ref(*next));
    if (is_next) ++next;
  }
}

/// A stage that runs before a scan's last step can read the scan only from within its steps.
void check_steps(const ScheduleState& state, const StageSchedule& schedule) {
  for (const Tensor& input : schedule.stage.inputs()) {
    const StageSchedule* scan = state.producer(input);
    if (scan == nullptr || !scan->step_loop || &schedule > &state.stage(scan->step_loop->stage))
      continue;
    require(state.runs_inside(schedule, *scan->step_loop),
            "stage {} reads scan {}, so it must be computed within {}", schedule.name(),
            input.name(), *scan->step_loop);
  }
}

}  // namespace

void check_fit(const ScheduleState& state, const StageSchedule& schedule) {
  check_sequence(state, schedule);
  check_steps(state, schedule);
  for (const LoopId loop : schedule.order) {
    require(schedule.loops[loop].kind != LoopKind::Vectorized || loop == schedule.order.back(),
            "vectorized loop {} is not the innermost", schedule.ref(loop));
    if (schedule.loops[loop].specialized) schedule.require_room_in(schedule.ref(loop));
  }
  for (const PrefetchAhead& prefetch : schedule.prefetches) schedule.require_room_in(prefetch.loop);
  for (const PrefetchNext& next : schedule.panel_prefetches) schedule.require_room_in(next.loop);
  require(schedule.location || schedule.scope == MemoryScope::Global,
          "stage {} is computed whole, so it cannot lie in {}; compute it at a loop",
          schedule.name(), schedule.scope);
  if (!schedule.location) return;
  const StageSchedule& host = state.stage(schedule.location->stage);
  require(!schedule.offload && !host.offload,
          "stage {} cannot be computed at {}: a library computes one of the two", schedule.name(),
          *schedule.location);
  host.require_room_in(*schedule.location);
  // All its steps are kept, for later stages too.
  if (schedule.is_carried && schedule.location == schedule.step_loop) return;
  for (const StageSchedule* reader : state.readers(schedule.stage.tensor)) {
    require(state.runs_inside(*reader, *schedule.location),
            "stage {} is computed at {}, but {} reads it outside", schedule.name(),
            *schedule.location, reader->name());
  }
}

}  // namespace hone
