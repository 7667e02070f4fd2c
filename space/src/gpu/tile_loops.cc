#include "gpu/tile_loops.h"

#include <algorithm>

#include "hone/core/arithmetic.h"

namespace hone {
namespace {

/// Cuts the axes of one side, from the inside, into neighbours, lanes, registers and warps.
/// Each of those may come from both axes. The results list their outer loops first.
std::array<Loops, 4> cut_side(Schedule& schedule, const ProductSide& side,
                              const std::vector<int64_t>& shape, const Loops& axes) {
  const std::array sizes{side.neighbours, side.lanes, side.registers / side.neighbours, side.warps};
  std::array<Loops, 4> loops;
  size_t role = 0;
  int64_t wanted = sizes[0];
  for (size_t i = side.axes.size(); i-- > 0;) {
    LoopRef rest = axes[side.axes[i]];
    for (int64_t left = shape[side.axes[i]]; left > 1;) {
      while (wanted == 1) wanted = sizes.at(++role);
      const int64_t taken = std::min(wanted, left);
      LoopRef loop = rest;
      if (taken < left) std::tie(rest, loop) = schedule.apply(Split{rest, taken});
      loops[role].insert(loops[role].begin(), loop);
      wanted /= taken;
      left /= taken;
    }
  }
  return loops;
}

}  // namespace

TileLoops cut_tile(Schedule& schedule, const Stage& stage, const ProductTiles& tiles,
                   bool is_whole) {
  Loops axes = axis_loops(stage, stage.axes);
  TileLoops loops;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (tiles.shape[axis] == 1) {
      loops.tiles.push_back(axes[axis]);
    } else if (is_whole) {
      std::tie(loops.tiles.emplace_back(), axes[axis]) =
          schedule.apply(Split{axes[axis], tiles.shape[axis]});
    }
  }
  const auto [row_neighbours, row_lanes, rows, row_warps] =
      cut_side(schedule, tiles.rows, tiles.shape, axes);
  const auto [neighbours, column_lanes, columns, column_warps] =
      cut_side(schedule, tiles.columns, tiles.shape, axes);
  loops.threads = joined({row_warps, column_warps, row_lanes, column_lanes});
  loops.registers = joined({rows, row_neighbours, columns, neighbours});
  return loops;
}

void arrange_threads(Schedule& schedule, const TileLoops& loops, const Loops& outside,
                     const Loops& inside, bool vector) {
  schedule.apply(Reorder{joined({loops.tiles, outside, loops.threads, inside, loops.registers})});
  schedule.apply(BindThreads{fused(schedule, loops.threads)});
  for (const LoopRef& loop : loops.registers) {
    if (vector && loop == loops.registers.back()) {
      schedule.apply(Vectorize{loop});
    } else {
      schedule.apply(Unroll{loop});
    }
  }
}

SumLoops arrange_sums(Schedule& schedule, const Sizer& size, const Stage& core,
                      const TileLoops& loops, const ProductTiles& tiles,
                      const std::array<FactorPlace, 2>& factors) {
  const std::vector<int64_t> depths(tiles.shape.begin() + std::ssize(core.axes), tiles.shape.end());
  Loops terms = axis_loops(core, core.reduced);
  const std::vector<size_t> order = order_with(terms.size(), tiles.depth_axis, terms.size() - 1);
  const Loops steps = split_axes(schedule, terms, order, depths, Tail::Clamp);
  SumLoops sum;
  Loops within;
  for (const size_t k : order) {
    within.push_back(terms[k]);
    sum.steps *= ceil_div(size.extent(core.reduced[k]), depths[k]);
  }
  if (tiles.on_tensor_cores()) {
    const auto [outer, inner] = schedule.apply(
        Split{within.back(), warp_product_bytes / size_of(factor_of(core, 0).type())});
    within.back() = outer;
    within.push_back(inner);
  }
  arrange_threads(schedule, loops, steps, within);
  if (tiles.on_tensor_cores()) {
    const Stage& cached = schedule.state().stage(core.tensor.name()).stage;
    schedule.apply(on_tensor_cores(size.target(), cached, factors, tiles, within.back()));
    within.pop_back();
  }
  // Registers are named when compiling, and a rolled loop would make a warpgroup wait in each turn.
  const bool must_unroll = factors[0].in_registers || tiles.unit == GpuInstructions::Warpgroups;
  if (must_unroll ||
      schedule.sample_flag(decision_of(core, "unroll"), size.target().device == DeviceKind::Cuda)) {
    for (const LoopRef& loop : within) schedule.apply(Unroll{loop});
  }
  sum.step = fused(schedule, steps);
  return sum;
}

}  // namespace hone
