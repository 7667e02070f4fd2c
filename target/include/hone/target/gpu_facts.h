#pragma once
// What the GPUs of the last few generations have in common. Where they differ, see `GpuTraits`.
#include <cstdint>

namespace hone {

inline constexpr int64_t warp_size = 32;

// The most that one may have.
inline constexpr int64_t registers_per_thread = 255;
inline constexpr int64_t registers_per_block = 1 << 16;

// What the blocks that are resident on one multiprocessor share.
inline constexpr int64_t resident_threads = 1536;
inline constexpr int64_t resident_registers = 1 << 16;
inline constexpr int64_t resident_shared_bytes = 100 << 10;
/// With fewer than these, a multiprocessor cannot hide the latency of its instructions.
inline constexpr double warps_to_keep_busy = 8;

/// Shared memory is dealt out among its banks a word at a time.
inline constexpr int64_t shared_banks = 32;
inline constexpr int64_t word_bytes = 4;
/// Global memory is fetched in sectors.
inline constexpr int64_t sector_bytes = 32;
/// The most that one thread moves at once. Every allocation is aligned to it.
inline constexpr int64_t widest_access_bytes = 16;

}  // namespace hone
