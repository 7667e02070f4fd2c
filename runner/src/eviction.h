#pragma once
#include <cstddef>
#include <span>

#include "hone/runtime/thread_pool.h"

namespace hone {

/// Removes `bytes`, which start on a cache line, from every cache of every core.
void evict(std::span<std::byte> bytes, ThreadPool& pool);

}  // namespace hone
