#pragma once
#include <vector>

#include "hone/ir/stmt.h"

namespace hone {

/// Gives each thread its own part of an allocation outside the thread loops, where no thread
/// touches another's. The allocations that must stay common are added to `shared`.
///   allocate c[64]: threads t < 16: unrolled r < 4: c[t * 4 + r]   ->   allocate c[4]: ... c[r]
[[nodiscard]] Stmt privatize(const Stmt& body, std::vector<Tensor>& shared);

}  // namespace hone
