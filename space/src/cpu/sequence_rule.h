#pragma once
#include "sequences.h"

namespace hone {

/// Schedules a stage that `is_sequential`: threads and lanes take what does not depend on its
/// steps.
void schedule_sequence(Schedule& schedule, const Sizer& size, const Stage& stage);

}  // namespace hone
