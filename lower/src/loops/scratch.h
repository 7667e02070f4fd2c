#pragma once
// How a kernel's own tensors lie in its scratch memory.
#include "hone/schedule/state.h"
#include "regions.h"

namespace hone {

/// Where the part of a tensor that has been computed is kept.
struct Scratch {
  Tensor tensor;
  Indices origin;
};

/// Room for any `region` of the stage that the loops further out may ask for.
Scratch scratch_for(const StageSchedule& producer, const Region& region, const std::string& name);

/// The place in `scratch` of the tensor's element at `indices`.
Indices relative(Indices indices, const Scratch& scratch);

}  // namespace hone
