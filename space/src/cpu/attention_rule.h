#pragma once
#include "online_softmax.h"

namespace hone {

/// Shares the queries of an online softmax among threads. Returns the loop over blocks of keys, at
/// which the stages of one block belong.
TaskLoop schedule_online_softmax(Schedule& schedule, const Sizer& size, const Group& group,
                                 const OnlineSoftmaxStages& stages);

/// Lets a packed copy of the keys or the values read their source, and not their blocks.
void skip_unpacked_blocks(Schedule& schedule, const Group& group,
                          const std::vector<OnlineSoftmaxStages>& rewritten);

}  // namespace hone
