#pragma once
// The loops by which a block's threads share a tile, each keeping its part in registers.
#include "gpu/instructions.h"

namespace hone {

/// A stage's loops within one tile, by what they do.
struct TileLoops {
  Loops tiles, threads, registers;
};

/// Stages that are cut alike find each other's elements in the same thread's registers. `is_whole`
/// is false for a stage that already covers just one tile.
TileLoops cut_tile(Schedule& schedule, const Stage& stage, const ProductTiles& tiles,
                   bool is_whole);

/// Runs `outside`, then the threads, and in each of those `inside` and then its registers,
/// unrolled. With `vector`, the last of those is a vector instead.
void arrange_threads(Schedule& schedule, const TileLoops& loops, const Loops& outside = {},
                     const Loops& inside = {}, bool vector = false);

/// The loops of a product's sum: over the steps for which factors are fetched, and within each.
struct SumLoops {
  LoopRef step;
  int64_t steps = 1;
};
/// `factors` are those of the rows and of the columns.
SumLoops arrange_sums(Schedule& schedule, const Sizer& size, const Stage& core,
                      const TileLoops& loops, const ProductTiles& tiles,
                      const std::array<FactorPlace, 2>& factors);

}  // namespace hone
