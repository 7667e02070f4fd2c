#pragma once
// Whether a recorded schedule may be compiled as it stands.
#include <span>
#include <vector>

#include "hone/database/record.h"
#include "hone/search/task.h"

namespace hone {

/// `records` without those of Hone 0.1 that timed a Winograd schedule, or were timed against one as
/// their anchor. Their traces leave its guard unscheduled, so those times no longer hold.
std::vector<Record> without_unguarded(std::span<const Record> records);

/// The same, once a later Hone has tuned the task. Until then it is all of them, and the best for
/// `target` has the guarded trace that its decisions lead to.
std::vector<Record> with_guards(const TuningTask& task, std::span<const Record> records,
                                const Target& target);

/// Whether `trace`, which was timed at `timed`, suits the task's own sizes: they are near those, or
/// it is expected to keep up with the default schedule across them.
bool suits_sizes(const TuningTask& task, const Trace& trace, const Sizes& timed,
                 const Target& target);

}  // namespace hone
