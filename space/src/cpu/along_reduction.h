#pragma once
#include "loops.h"

namespace hone {

/// Lays a group's vectors along the reduced axis at `position`: each element sums lanes, and then
/// combines them. With `tasks`, it is shared among threads too.
std::optional<TaskLoop> schedule_along_reduction(Schedule& schedule, const Sizer& size,
                                                 const Group& group, size_t position, bool tasks);

}  // namespace hone
