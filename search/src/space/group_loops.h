#pragma once
#include <optional>
#include <vector>

#include "analysis.h"

namespace hone {

/// The parallel loop of a group, at which the stages that it reads may be computed.
struct TaskLoop {
  LoopRef loop;
  /// Along each axis of the group, how many tasks there are.
  std::vector<int64_t> counts;
};

/// Tiles, vectorizes and packs for one group. With `tasks`, it is shared among threads too.
std::optional<TaskLoop> schedule_group(Schedule& schedule, const Sizer& size, const Group& group,
                                       bool tasks);

}  // namespace hone
