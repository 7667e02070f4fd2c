#pragma once
#include "hone/search/space.h"

namespace hone {

void cpu_space(Schedule& schedule, const SpaceContext& context);
void gpu_space(Schedule& schedule, const SpaceContext& context);

}  // namespace hone
