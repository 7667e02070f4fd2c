#pragma once
#include "analysis.h"
#include "loops.h"

namespace hone {

/// Schedules `group` if it `sums_blocks` of constant weights, and with it those blocks' products.
std::optional<TaskLoop> schedule_block_product(Schedule& schedule, const Sizer& size,
                                               const Group& group);

/// Lays a table of 4-bit blocks that `stage` gathers from, and its scales, out as that rule does
/// its weights. So an embedding that is tied to a product is stored once.
void lay_out_gathered_blocks(Schedule& schedule, const Sizer& size, const Stage& stage);

}  // namespace hone
