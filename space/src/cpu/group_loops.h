#pragma once
#include <optional>
#include <vector>

#include "analysis.h"
#include "loops.h"
#include "tiles.h"

namespace hone {

/// Tiles, vectorizes and packs for one group. With `tasks`, it is shared among threads too.
std::optional<TaskLoop> schedule_group(Schedule& schedule, const Sizer& size, const Group& group,
                                       bool tasks);

/// The same, for a group whose tiles have been chosen.
std::optional<TaskLoop> schedule_tiles(Schedule& schedule, const Sizer& size, const Group& group,
                                       Tiles tiles);

}  // namespace hone
