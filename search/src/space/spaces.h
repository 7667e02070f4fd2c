#pragma once
#include <vector>

#include "hone/search/space.h"

namespace hone {

// Each asks `first` before its own rules.
void cpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first);
void gpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first);

}  // namespace hone
