#pragma once
// How generated kernels are called, and what they may ask of their caller.
// Compiled models depend on this layout: add fields at the end only.
#include <cstdint>

namespace hone {

enum class KernelStatus : int32_t { Done = 0, OutOfMemory = 1, IndexOutOfRange = 2 };

/// Runs iterations [begin, end) of a parallel loop. `thread` counts from 0, and no two calls that
/// overlap in time share it.
using KernelTask = KernelStatus (*)(void* closure, int64_t begin, int64_t end, int32_t thread);

/// The scratch slot for memory that all of a kernel's threads share.
inline constexpr int32_t shared_scratch_slot = -1;

struct KernelHost {
  /// Covers [0, count) with calls of `task`, and returns any status but Done. Never nested.
  KernelStatus (*parallel_for)(KernelHost* host, int64_t count, KernelTask task, void* closure);
  /// At least `bytes` of uninitialised memory, aligned to 64, or null. It stays valid until the
  /// next request for the same slot: a task's `thread`, or `shared_scratch_slot`.
  void* (*scratch)(KernelHost* host, int32_t slot, int64_t bytes);
};

/// `buffers` holds the workload's operands, then its results, then its prepared weights. One that
/// the function does not touch may be null. Each is aligned to its element, and none that is
/// written overlaps another. `symbols` holds the values of the symbolic extents.
using KernelFunction = KernelStatus (*)(void* const* buffers, const int64_t* symbols,
                                        KernelHost* host);

}  // namespace hone
