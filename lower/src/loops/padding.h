#pragma once
// What `Pad` means for a stage's bounds and its formula.
#include "hone/schedule/state.h"
#include "regions.h"

namespace hone {

/// What the stage's axes, then its reduced axes, run over to compute `region` of it.
Region domain_for(const StageSchedule& schedule, Region region);

Clamping clamping_between(const StageSchedule& reader, const StageSchedule& producer);

/// Whether `indices` lie within `shape`, simplified.
Expr in_bounds(const Indices& indices, const Shape& shape);

/// Whether the stage's formula must be kept from being evaluated in its padding. A product need not
/// be, if its factors are padded with zeros.
bool needs_guard(const ScheduleState& state, const StageSchedule& schedule);

}  // namespace hone
