#pragma once
// How a kernel's own tensors lie in its scratch memory.
#include <functional>

#include "hone/schedule/state.h"
#include "regions.h"

namespace hone {

/// Where the part of a tensor that has been computed is kept.
struct Scratch {
  Tensor tensor;
  Indices origin;
  /// From an element's indices, which count from the origin, to those of `tensor`, if they differ.
  std::function<Indices(Indices)> place;
};

/// Room for any `region` of the stage that the loops further out may ask for.
Scratch scratch_for(const StageSchedule& producer, const Region& region, const std::string& name);

/// Room for all that is read of a stage that is kept whole.
Scratch whole_scratch(const ScheduleState& state, const StageSchedule& producer);

/// The memory of a result whose axes have been joined.
Scratch result_scratch(const StageSchedule& producer);

/// The place in `scratch` of the tensor's element at `indices`.
Indices relative(Indices indices, const Scratch& scratch);

}  // namespace hone
