#pragma once
#include "hone/gpu/kernel.h"

namespace hone {

/// The kernel's body, with a barrier wherever a statement reads a tensor that another thread may
/// still be writing, or writes one that another may still be reading.
[[nodiscard]] Stmt place_barriers(const GpuKernel& kernel);

}  // namespace hone
