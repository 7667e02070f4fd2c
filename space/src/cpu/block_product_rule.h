#pragma once
#include "groups.h"

namespace hone {

/// Schedules `group` if it `sums_blocks` of constant weights, and with it those blocks' products.
/// It runs at one of `sites`, or adds its own. Says whether it took the group.
bool schedule_block_product(Schedule& schedule, const Sizer& size, const Group& group,
                            std::vector<Site>& sites);

/// Lays a table of blocks that `stage` gathers from, and its scales, out as that rule does
/// its weights. So an embedding that is tied to a product is stored once.
void lay_out_gathered_blocks(Schedule& schedule, const Sizer& size, const Stage& stage);

}  // namespace hone
