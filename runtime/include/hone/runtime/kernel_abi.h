#pragma once
// How generated kernels are called, and what they may ask of their caller.
// Compiled models depend on this layout: add fields at the end only.
#include <cstdint>

namespace hone {

enum class KernelStatus : int32_t {
  Done = 0,
  OutOfMemory = 1,
  IndexOutOfRange = 2,
  RoutineFailed = 3
};

/// Runs iterations [begin, end) of a parallel loop. `thread` counts from 0, and no two calls that
/// overlap in time share it.
using KernelTask = KernelStatus (*)(void* closure, int64_t begin, int64_t end, int32_t thread);

/// The scratch slot for memory that all of a kernel's threads share.
inline constexpr int32_t shared_scratch_slot = -1;

/// Code that a kernel carries, and has its host load and run: a GPU kernel, or a shared library.
struct Routine {
  const char* digest;  // of the code
  const char* code;    // a cubin, OpenCL C or a shared library
  int64_t code_bytes;
  const char* symbol;
  /// Of a block; 0 for a library.
  int64_t threads;
  /// How a GPU kernel is launched. The first number is the count of blocks, and then each letter
  /// takes what it needs. These are the kernel's parameters:
  /// - 'b', the next address; '1', '2', '4' or '8', that many bytes from it
  /// - 'n', the next number; 's', the address of a status word
  /// - 't', a map of the tensor at the next address, from the next numbers: the bytes of an
  ///   element, the rows of a box, three extents and two strides
  /// - 'p', the same for pixels: four extents, three strides, and two each of `first`, `last` and
  ///   `steps`
  ///
  /// And 'm' takes the next number as the bytes of shared memory, and 'e' launches early.
  const char* parameters;

  [[nodiscard]] bool is_library() const { return threads == 0; }
};

/// What a routine's shared library exports. It returns null, or why it failed.
using LibraryFunction = const char* (*)(void* const* addresses, const int64_t* numbers,
                                        void* stream);

struct KernelHost {
  /// Covers [0, count) with calls of `task`, and returns any status but Done. Never nested.
  KernelStatus (*parallel_for)(KernelHost* host, int64_t count, KernelTask task, void* closure);
  /// At least `bytes` of uninitialised memory, aligned to 64, or null. It stays valid until the
  /// next request for the same slot: a task's `thread`, or `shared_scratch_slot`.
  void* (*scratch)(KernelHost* host, int32_t slot, int64_t bytes);
  /// Runs `routine`, or on a GPU, queues it. There, scratch memory and buffers are the device's.
  KernelStatus (*invoke)(KernelHost* host, const Routine* routine, void* const* addresses,
                         const int64_t* numbers);
};

/// `buffers` holds the workload's operands, then its results, then its prepared weights. One that
/// the function does not touch may be null. Each is aligned to its element, and none that is
/// written overlaps another. `symbols` holds the values of the symbolic extents.
using KernelFunction = KernelStatus (*)(void* const* buffers, const int64_t* symbols,
                                        KernelHost* host);

}  // namespace hone
