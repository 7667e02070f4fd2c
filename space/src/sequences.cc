#include "sequences.h"

namespace hone {

bool is_sequential(const StageSchedule& stage) {
  return is_update(stage.stage) || (stage.step_loop && stage.step_loop->stage == stage.name());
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
