// A task takes a band of tiles and a block of filters:
//   parallel tasks
//     transform the band's tiles, unless all were transformed before the tasks
//     at each point, multiply them by the filters, as a matrix product
//     find the tiles and filters that are in doubt, by one more product
//     for each tile and a few vectors: take the direct sums if any is in doubt
//       for each vector: transform back, finish and store
#include "winograd_rule.h"

#include <algorithm>

#include "dot_products.h"
#include "group_loops.h"
#include "groups.h"
#include "hone/core/arithmetic.h"
#include "hone/cost_model/estimates.h"
#include "hone/ir/traverse.h"
#include "hone/schedule/winograd.h"
#include "loops.h"
#include "tiles.h"

namespace hone {
namespace {

constexpr int64_t direct = 0;

/// A convolution that is cut into tiles of `tile` by `tile` pixels.
struct Tiling {
  std::vector<int64_t> grid;  // tiles along each axis but the last
  ConvolutionEstimate estimate;

  Tiling(const Sizer& size, const Stage& core, int64_t tile) {
    for (size_t axis = 0; axis + 1 < core.axes.size(); ++axis) {
      const bool is_cut = tile != direct && axis + 3 >= core.axes.size();
      grid.push_back(ceil_div(size.extent(core.axes[axis]), is_cut ? tile : 1));
    }
    estimate = {.tiles = static_cast<double>(product_of(grid)),
                .channels = size.volume(core.reduced) / 9,
                .filters = static_cast<double>(size.extent(core.axes.back())),
                .points = static_cast<double>(tile == direct ? 9 : (tile + 2) * (tile + 2)),
                .by_winograd = tile != direct};
    if (is_float(core.tensor.type())) return;
    estimate.element_bytes = tile == direct ? 1 : 2;
    estimate.cycles_per_term = tile == direct
                                   ? cycles_per_term(size.target(), core.value)
                                   : cycles_per_term(size.target(), DType::I16, DType::I16);
  }
};

/// The tiles of one task along each axis: whole inner axes, then a part of the next that divides
/// it, so that they are consecutive and every task has as many.
std::vector<int64_t> choose_band(Schedule& schedule, const Sizer& size, const Stage& head,
                                 const Tiling& tiling) {
  constexpr int64_t most_tiles = 256;
  std::vector<int64_t> band(tiling.grid.size(), 1);
  std::vector<std::vector<int64_t>> bands{band};
  for (size_t axis = band.size(); axis-- > 0;) {
    const bool is_fixed = head.axes[axis].extent().as_int().has_value();
    for (int64_t count = 2; count <= std::min(tiling.grid[axis], most_tiles); ++count) {
      if (is_fixed && tiling.grid[axis] % count != 0) continue;
      band[axis] = count;
      if (product_of(band) <= most_tiles) bands.push_back(band);
    }
    if (!is_fixed || band[axis] != tiling.grid[axis]) break;
  }
  std::vector<int64_t> counts(bands.size());
  std::ranges::transform(bands, counts.begin(), product_of);

  const auto cost = [&](int64_t count) { return tiling.estimate.band_cost(size.target(), count); };
  const int64_t count = sample_by_cost(schedule, decision_of(head, "band"), counts, cost);
  return bands[std::ranges::find(counts, count) - counts.begin()];
}

/// Straight-line code, within `loop`, for one tile and vector of a half transform.
void vectorize_half_at(Schedule& schedule, const std::string& half, const LoopRef& loop) {
  schedule.apply(ComputeAt{half, loop});
  const Loops loops = schedule.loops(half);
  schedule.apply(Unroll{loops[1]});
  schedule.apply(Unroll{loops[2]});
  schedule.apply(Vectorize{loops[3]});
}

/// Returns the loop over tiles.
LoopRef schedule_images(Schedule& schedule, const Sizer& size, const WinogradStages& stages) {
  const Stage images = schedule.state().stage(stages.images).stage;
  const Loops loops = axis_loops(images, images.axes);
  const auto [vectors, lanes] =
      schedule.apply(Split{loops[3], size.lanes(images, images.axes[3]), Tail::Clamp});
  schedule.apply(Reorder{{vectors, loops[1], loops[2]}});
  schedule.apply(Unroll{loops[1]});
  schedule.apply(Unroll{loops[2]});
  schedule.apply(Vectorize{lanes});
  vectorize_half_at(schedule, stages.half_images, vectors);
  if (schedule.sample_flag(stages.images + ".specialize", true))
    schedule.apply(Specialize{loops[0]});
  return loops[0];
}

/// Returns the loop over tiles.
LoopRef schedule_floors(Schedule& schedule, int64_t lanes, const std::string& floors) {
  const Loops loops = schedule.loops(floors);
  schedule.apply(Vectorize{schedule.apply(Split{loops[1], lanes}).second});
  return loops[0];
}

/// Returns the loop over tiles.
LoopRef schedule_peaks(Schedule& schedule, int64_t lanes, const std::string& peaks) {
  const std::string partial = schedule.apply(FactorReduction{schedule.loops(peaks)[1], lanes});
  const Loops loops = schedule.loops(partial);
  schedule.apply(Reorder{{loops[2], loops[1]}});
  schedule.apply(Vectorize{loops[1]});
  const Loops own = schedule.loops(peaks);
  schedule.apply(Vectorize{own[1]});
  schedule.apply(ComputeAt{partial, own[0]});
  return own[0];
}

/// The guard's product has the register tile of those at the points.
void schedule_doubts(Schedule& schedule, const Sizer& size, const WinogradStages& stages,
                     const Tiles& products) {
  const Group group{schedule.state().stage(stages.doubts).stage,
                    schedule.state().stage(stages.terms).stage};
  schedule_tiles(schedule, size, group,
                 {.vector_axis = 1,
                  .lanes = products.lanes,
                  .registers = {products.registers[2], products.registers[3]},
                  .tile_order = {1, 0},
                  .shared_panel = products.shared_panel});
}

/// Panels of `columns` filters, laid out in the order in which the direct sums read them.
void pack_filters(Schedule& schedule, const Stage& direct, int64_t columns) {
  for (const Load& load : loads_in(direct.value)) {
    const auto filter = dimension_of(load, direct.axes.back());
    if (!filter) continue;
    Layout layout{{*filter, columns}};
    for (const Var& axis : direct.reduced) {
      if (const auto dim = dimension_of(load, axis)) layout.push_back({*dim, 1});
    }
    layout.push_back({*filter, 1});
    if (layout.size() == load.indices.size() + 1)
      schedule.apply(RewriteLayout{direct.tensor.name(), load.tensor.name(), layout});
  }
}

/// The direct sums of one tile. They are too rare for a race to time, so nothing is sampled.
void schedule_direct(Schedule& schedule, const std::string& name, int64_t tile,
                     const Tiles& products) {
  const Stage direct = schedule.state().stage(name).stage;
  const size_t last = direct.axes.size() - 1;
  const int64_t columns = products.registers[3];
  pack_filters(schedule, direct, products.shared_panel.value_or(columns));

  // Four results of a row, or two by two, unless the products' own tile is lower.
  const int64_t results = products.registers[2] >= 4 ? 4 : 2;
  std::vector<int64_t> registers(last + 1, 1);
  registers[last] = columns;
  registers[last - 1] = std::min(tile, results);
  registers[last - 2] = results / registers[last - 1];
  Loops axes = axis_loops(direct, direct.axes);
  const Loops outer =
      split_axes(schedule, axes, order_with(last + 1, last, 0), registers, Tail::Peel);
  const Loops terms = axis_loops(direct, direct.reduced);
  LoopRef lanes;
  std::tie(axes[last], lanes) = schedule.apply(Split{axes[last], products.lanes});
  schedule.apply(Reorder{joined({outer, terms, axes, {lanes}})});
  for (const LoopRef& loop : axes) schedule.apply(Unroll{loop});
  schedule.apply(Vectorize{lanes});
  schedule.apply(CacheWrite{terms[0]});
  if (has_guards(direct.value)) schedule.apply(Specialize{outer.back()});
}

}  // namespace

std::optional<int64_t> choose_winograd_tile(Schedule& schedule, const Sizer& size,
                                            const Group& group) {
  const auto convolution = match_convolution_3x3(schedule.state(), group.core);
  // Transformed filters are f32, which would undo what fp16 weights save.
  const bool is_whole = !is_float(group.core.tensor.type());
  if (!convolution || (!is_whole && convolution->filter.as<Load>() == nullptr)) return std::nullopt;
  // Where it pays, it is by an instruction for 16 bits; it cannot beat one that takes four bytes.
  if (is_whole && cycles_per_term(size.target(), DType::I16, DType::I16) >=
                      2 * cycles_per_term(size.target(), group.core.value))
    return std::nullopt;
  if (needs_direct_sum(schedule.state(), group.core)) return std::nullopt;
  // With few channels, zeros from a ReLU leave many tiles in doubt, which random operands hide.
  constexpr int64_t fewest_channels = 16;
  if (size.extent(convolution->channel) < fewest_channels) return std::nullopt;
  // Each tile has its own transformed filters, so all bands of sizes choose for one usual image.
  constexpr int64_t usual_side = 224;
  Sizer common = size.for_all_bands(usual_side);
  if (group.core.axes.size() > 3 && !group.core.axes[0].extent().as_int())
    common = common.narrowed(group.core.axes[0], 1);
  const auto cost = [&](int64_t tile) {
    return Tiling(common, group.core, tile).estimate.cycles(size.target());
  };
  std::vector<int64_t> tiles{direct, 2};
  if (!is_whole) tiles.push_back(4);
  const int64_t tile = sample_by_cost(schedule, decision_of(group.head, "winograd"), tiles, cost);
  return tile == direct ? std::nullopt : std::optional(tile);
}

TaskLoop schedule_winograd(Schedule& schedule, const Sizer& size, const Group& group,
                           int64_t tile) {
  const Stage& head = group.head;
  const size_t last = head.axes.size() - 1;
  const Tiling tiling(size, group.core, tile);
  inline_cheap_inputs(schedule, group.core);
  const WinogradStages stages = schedule.apply(Winograd{group.core.tensor.name(), tile});
  if (group.has_epilogue()) schedule.apply(Inline{group.core.tensor.name()});

  const std::vector<int64_t> band = choose_band(schedule, size, head, tiling);
  const Stage products = schedule.state().stage(stages.products).stage;
  const Group product{products, products};
  const Sizer in_band = size.narrowed(products.axes[2], product_of(band))
                            .narrowed(products.axes[0], 1)
                            .narrowed(products.axes[1], 1);
  const Tiles registers = choose_tiles(schedule, in_band, product, 3, false);
  schedule_tiles(schedule, in_band, product, registers);

  // With few bands, threads share the filters out instead, and the tiles are transformed before.
  const int64_t columns = registers.registers[3];
  const int64_t panels = ceil_div(size.extent(head.axes[last]), columns);
  const int64_t bands = ceil_div(product_of(tiling.grid), product_of(band));
  const bool few_bands = bands == 1 || bands < 3 * (size.target().threads - 1);
  const int64_t block =
      schedule.sample_tile(decision_of(head, "panels"), panels, few_bands ? 1 : panels);

  std::vector<int64_t> within(head.axes.size(), 1);
  within[last - 2] = within[last - 1] = tile;
  std::vector<int64_t> task(within.size(), block * columns);
  for (size_t axis = 0; axis < last; ++axis) task[axis] = band[axis] * within[axis];

  Loops axes = axis_loops(head, head.axes);
  const Loops tasks = split_axes(schedule, axes, order_with(last + 1, last, 0), task, Tail::Clamp);
  const Loops tiles = split_axes(schedule, axes, order_with(last, 0, 0), within, Tail::Peel);
  const auto [panel, in_panel] = schedule.apply(Split{axes[last], columns});
  LoopRef vector;
  std::tie(vector, axes[last]) = schedule.apply(Split{in_panel, registers.lanes, Tail::Peel});
  schedule.apply(Reorder{joined({tasks, tiles, {panel, vector}, axes})});
  for (size_t axis = 0; axis < last; ++axis) schedule.apply(Unroll{axes[axis]});
  schedule.apply(Vectorize{axes[last]});
  TaskLoop parallel = parallelise(schedule, size, head, tasks, task);

  vectorize_half_at(schedule, stages.half_sums, vector);
  const bool is_guarded = !stages.direct.empty();
  if (is_guarded) {
    schedule.apply(ComputeAt{stages.direct, panel});
    schedule_direct(schedule, stages.direct, tile, registers);
  }
  schedule.apply(ComputeAt{stages.products, parallel.loop});
  Loops preparations;
  if (is_guarded) {
    schedule.apply(ComputeAt{stages.doubts, parallel.loop});
    schedule_doubts(schedule, size, stages, registers);
    preparations = {schedule_peaks(schedule, registers.lanes, stages.peaks),
                    schedule_floors(schedule, registers.lanes, stages.floors)};
  }
  preparations.push_back(schedule_images(schedule, size, stages));
  for (const LoopRef& over_tiles : preparations) {
    if (block < panels) {
      schedule.apply(Parallel{over_tiles});
    } else {
      schedule.apply(ComputeAt{over_tiles.stage, parallel.loop});
    }
  }
  return parallel;
}

}  // namespace hone
