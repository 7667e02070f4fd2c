#include "sequences.h"

namespace hone {

bool is_sequential(const StageSchedule& stage) {
  return is_update(stage.stage) || (stage.step_loop && stage.step_loop->stage == stage.name());
}

std::vector<Stage> scans_within(const ScheduleState& state, const Stage& stage) {
  std::vector<Stage> scans;
  for (const StageSchedule& other : state.stages()) {
    if (other.step_loop && other.step_loop->stage == stage.tensor.name() && !is_sequential(other))
      scans.insert(scans.begin(), other.stage);
  }
  return scans;
}

SequenceLoops::SequenceLoops(const ScheduleState& state, const Stage& stage) {
  const StageSchedule& own = state.stage(stage.tensor.name());
  for (const LoopId id : own.order) {
    const Loop& loop = own.loops[id];
    Loops& kind = loop.is_sequential              ? steps
                  : loop.reduces                  ? terms
                  : state.is_independent(own, id) ? independent
                                                  : within;
    kind.push_back(own.ref(id));
  }
}

}  // namespace hone
