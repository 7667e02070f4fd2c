#pragma once
#include "hone/schedule/state.h"

namespace hone {

/// Whether `ThreeProducts` applies to `stage`.
bool suits_three_products(const ScheduleState& state, const Stage& stage);

}  // namespace hone
