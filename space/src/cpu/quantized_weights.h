#pragma once
// Products whose weights are a formula of quantised constants.
#include "analysis.h"
#include "loops.h"

namespace hone {

/// Has the weights of each product of bytes clamped ahead of time, unless the target's quickest dot
/// product is one that needs the clamp.
void prepare_clamped_weights(Schedule& schedule, const Target& target);

/// Whether `core` is a product of floats whose vectors along `vector_axis` are worked out from
/// constants. A few rows do that in registers, and more rows share a panel.
bool dequantizes_weights(const ScheduleState& state, const Stage& core, const Var& vector_axis);

/// Makes the weights of such a product a stage of floats, computed in each iteration of `loop`.
/// They lie in the order of `reduced`, with `vector_axis` innermost.
void dequantize_at(Schedule& schedule, const LoopRef& loop, const Stage& core,
                   const std::vector<Var>& reduced, const Var& vector_axis, int64_t lanes);

}  // namespace hone
