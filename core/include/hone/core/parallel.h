#pragma once
#include <cstddef>
#include <functional>

namespace hone {

/// Calls `work` for each index below `count`, on all cores, until one throws, and rethrows.
/// No thread outlives the call, so none competes with a kernel that is being timed.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

}  // namespace hone
