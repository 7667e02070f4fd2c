#pragma once
#include <optional>

#include "group_loops.h"

namespace hone {

/// The width of the tiles in which Winograd's method computes the group's core, if it does.
std::optional<int64_t> choose_winograd_tile(Schedule& schedule, const Sizer& size,
                                            const Group& group);

/// Transforms the group's core, and schedules the stages that it becomes as tasks of the head.
TaskLoop schedule_winograd(Schedule& schedule, const Sizer& size, const Group& group, int64_t tile);

}  // namespace hone
