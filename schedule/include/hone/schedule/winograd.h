#pragma once
// What a space needs to know of the `Winograd` primitive.
#include <array>
#include <optional>
#include <string>

#include "hone/schedule/state.h"

namespace hone {

/// A stage that sums `image * filter` over channels and a 3x3 window that moves by ones:
///   t[..., h, w, k] = sum(c, r, s) image(..., h + r, w + s, c) * filter(k, c, r, s)
struct Convolution3x3 {
  Expr image;
  Expr filter;  // reads only constants
  Var channel;
  std::array<Var, 2> taps;
};
std::optional<Convolution3x3> match_convolution_3x3(const ScheduleState& state, const Stage& stage);

/// Whether the sum is later compared or rounded. Winograd is not exact on whole numbers, so it
/// would doubt every tile.
bool needs_direct_sum(const ScheduleState& state, const Stage& stage);

}  // namespace hone
