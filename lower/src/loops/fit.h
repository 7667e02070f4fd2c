#pragma once
#include "hone/schedule/state.h"

namespace hone {

/// Refuses a stage's schedule if a later step has undone what an earlier one checked.
void check_fit(const ScheduleState& state, const StageSchedule& schedule);

}  // namespace hone
