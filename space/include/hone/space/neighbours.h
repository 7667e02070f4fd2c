#pragma once
// What the trained cost model chooses a default among.
#include <vector>

#include "hone/space.h"

namespace hone {

/// The points where one decision is a step away from what the rules prefer, which is `preferred`.
[[nodiscard]] std::vector<Schedule> neighbours_of(const Schedule& preferred,
                                                  const SpaceContext& context);

/// How many times faster the trained model must expect one of those to be, to make it the default.
inline constexpr double gain_over_rules = 1.1;

}  // namespace hone
