#pragma once
#include <map>

#include "loops.h"

namespace hone {

/// For each stage of moments that `OnePassVariance` made, the shape of one task.
using MomentTasks = std::map<std::string, std::vector<int64_t>>;

/// Rewrites each variance for which that is chosen. Only rows that outgrow the cache have a choice.
MomentTasks choose_one_pass_variance(Schedule& schedule, const Sizer& size);

/// Gives each block of `moments` a task, in which its sums find their elements in cache.
TaskLoop schedule_moments(Schedule& schedule, const Sizer& size, const Stage& moments,
                          const std::vector<int64_t>& task);

}  // namespace hone
