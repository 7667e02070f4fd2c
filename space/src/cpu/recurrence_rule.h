#pragma once
#include "analysis.h"

namespace hone {

/// Schedules `state` and the scans that take their steps with it, as those of an LSTM do. Says
/// whether it is such a stage.
bool schedule_recurrence(Schedule& schedule, const Sizer& size, const Stage& state);

}  // namespace hone
