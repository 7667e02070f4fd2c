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

/// The stage's formula with the values `at` for its axes, in a form that is safe in its padding.
Expr guarded_formula(const ScheduleState& state, const StageSchedule& schedule,
                     const Substitution& at);

}  // namespace hone
