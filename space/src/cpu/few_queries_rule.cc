#include "few_queries_rule.h"

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/attention.h"
#include "hone/ir/product.h"
#include "hone/ir/traverse.h"
#include "loops.h"

namespace hone {
namespace {

/// The load of the values, if they are an operand with contiguous rows.
std::optional<Load> values_of(const ScheduleState& state, const Sizer& size, const Stage& mix) {
  for (const Load& load : loads_in(mix.value)) {
    if (state.producer(load.tensor) == nullptr && !state.is_layout_free(load.tensor) &&
        size.stride(load, mix.axes.back()) == 1 && depends_on(load, mix.reduced[0]))
      return load;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Tiles> tiles_for_few_queries(Schedule& schedule, const Sizer& size,
                                           const Group& group) {
  constexpr int64_t fewest_keys = 128;
  const Stage& mix = group.core;
  if (mix.axes.empty() || mix.reduced.size() != 1 || !mix.axes.back().extent().as_int() ||
      size.extent(mix.reduced[0]) < fewest_keys ||
      !as_attention(mix, schedule.state().stage_lookup()))
    return std::nullopt;
  const std::optional<Load> values = values_of(schedule.state(), size, mix);
  if (!values) return std::nullopt;

  const size_t column = mix.axes.size() - 1;
  Tiles tiles{.vector_axis = column,
              .lanes = size.lanes(mix, mix.axes.back()),
              .registers = std::vector<int64_t>(column + 1, 1),
              .task_order = order_with(column + 1, column, column),
              .tile_order = order_with(column + 1, column, column)};
  int64_t heads = 1;
  for (size_t axis = 0; axis < column; ++axis) {
    const int64_t extent = size.extent(mix.axes[axis]);
    (depends_on(*values, mix.axes[axis]) ? heads : tiles.registers[axis]) *= extent;
  }
  const int64_t queries = product_of(tiles.registers);
  if (queries > most_sharing_rows) return std::nullopt;

  // A task may take a part of each value, to even out the threads.
  const int64_t vectors = ceil_div(size.extent(mix.axes.back()), tiles.lanes);
  std::vector<int64_t> widths;
  for (int64_t width = vectors; width > 0; width /= 2) widths.push_back(width);
  const int64_t width =
      sample_by_cost(schedule, decision_of(group.head, "value_vectors"), widths, [&](int64_t part) {
        const int64_t tasks = heads * ceil_div(vectors, part);
        const double lines =
            static_cast<double>(part * size.target().vector_bytes()) / cache_line_bytes;
        return static_cast<double>(ceil_div(tasks, size.target().threads) * part) * (1 + 2 / lines);
      });
  const int64_t room = std::max<int64_t>(1, (size.target().vector_registers() - 2) / (queries + 1));
  tiles.registers[column] = tiles.lanes * ceil_div(width, ceil_div(width, room));
  tiles.task = tiles.registers;
  tiles.task[column] = round_up(tiles.lanes * width, tiles.registers[column]);
  // Several register tiles share a block of keys, so that the values stream by once.
  if (tiles.task[column] > tiles.registers[column])
    tiles.block = schedule.sample_category(decision_of(group.head, "keys_ahead"), {16, 32, 64}, 32);
  return tiles;
}

void prefetch_values(Schedule& schedule, const Sizer& size, const Group& group,
                     const Tiles& tiles) {
  const StageSchedule& mix = schedule.state().stage(group.core.tensor.name());
  const std::optional<Load> values = values_of(schedule.state(), size, mix.stage);
  if (!values) return;  // they have been packed
  const LoopId loop = *std::find_if(mix.order.rbegin(), mix.order.rend(),
                                    [&](LoopId id) { return mix.loops[id].reduces; });
  const int64_t bytes = size_of(values->tensor.type(), tiles.registers[tiles.vector_axis]);
  schedule.apply(PrefetchAhead{
      mix.ref(loop), values->tensor.name(),
      tiles.block.value_or(rows_ahead) * size.stride(*values, mix.stage.reduced[0]).value_or(0),
      ceil_div(bytes, cache_line_bytes)});
}

}  // namespace hone
