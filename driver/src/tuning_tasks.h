#pragma once
#include <vector>

#include "hone/graph/plan.h"
#include "hone/search/task.h"
#include "hone/target.h"

namespace hone {

/// The sizes at which a symbol is tuned.
Interval tuned_sizes(const ModelSymbol& symbol, const Plan& plan);

/// The plan's tasks, each with the sizes and the state of the caches that it will meet.
std::vector<TuningTask> tuning_tasks(const Plan& plan, const Target& target);

}  // namespace hone
