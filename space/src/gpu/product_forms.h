#pragma once
// The rewrites that give a product a form in which a GPU does it better.
#include "gpu/rules.h"

namespace hone {

/// Joins the axes along which only one factor moves, as a convolution's pixels do, so that its
/// tiles are full; and likewise the axes of a sum that has only short ones.
Group with_joined_axes(Schedule& schedule, const Sizer& size, Group group, GpuInstructions unit);

/// Puts the columns of a product with a weight in the order in which each thread's are `run`
/// neighbours. The group then has an epilogue, if it had none.
struct Interleaved {
  Group group;
  int64_t run = 2;
};
Interleaved with_wide_stores(Schedule& schedule, const Sizer& size, const Group& group);

}  // namespace hone
