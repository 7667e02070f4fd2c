#pragma once
#include "hone/schedule.h"
#include "hone/search/task.h"
#include "hone/target.h"

namespace hone {

/// Whether `trace`, which was timed at the sizes `timed`, suits the task's own: they are near
/// those, or the analytic estimate has it keep up with the default schedule across the task's
/// ranges.
bool suits_sizes(const TuningTask& task, const Trace& trace, const Sizes& timed,
                 const Target& target);

}  // namespace hone
