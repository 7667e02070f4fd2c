#pragma once
// What the GPUs of the last few generations have in common. Where they differ, see `GpuTraits`.
#include <cstdint>

namespace hone {

inline constexpr int64_t warp_size = 32;
inline constexpr int64_t warpgroup_size = 4 * warp_size;

// The most that one may have.
inline constexpr int64_t registers_per_thread = 255;
inline constexpr int64_t registers_per_block = 1 << 16;

/// When a producer's warpgroup trades registers with two others: what each thread then has.
inline constexpr int64_t producer_registers = 40;
inline constexpr int64_t consumer_registers = 232;

// What the blocks that are resident on one multiprocessor share.
inline constexpr int64_t resident_threads = 1536;
inline constexpr int64_t resident_registers = 1 << 16;
/// Or what one block may have, if that is more.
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

/// The bytes in each row of the tiles that warpgroups multiply, and that the copy engine fills.
inline constexpr int64_t tile_row_bytes = 128;
/// A swizzle repeats after eight such rows, and counts from an address that is a multiple of that.
inline constexpr int64_t swizzle_period = 8 * tile_row_bytes;
/// What the descriptor of a tile holds besides its address: 16 bytes between the two halves of a
/// step, a period between groups of eight rows, and the kind of swizzle.
inline constexpr uint64_t tile_descriptor =
    uint64_t{1} << 16 | uint64_t{swizzle_period >> 4} << 32 | uint64_t{1} << 62;

/// Each of these includes those before it.
enum class GpuInstructions : uint8_t {
  Plain,      // what the compiler makes of C
  Warps,      // `mma.sync`, `ldmatrix`, `cp.async` and shuffles
  Warpgroups  // `wgmma`, the copy engine and early launches
};
/// Those that have given right answers on a device, as Hone spells them. A default takes no others.
/// The tuner tries the rest, and checks each candidate on the user's card.
inline constexpr GpuInstructions proven_instructions = GpuInstructions::Plain;

}  // namespace hone
