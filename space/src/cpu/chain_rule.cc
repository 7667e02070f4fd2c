#include "chain_rule.h"

#include <algorithm>
#include <cmath>

#include "along_reduction.h"
#include "group_loops.h"
#include "hone/core/arithmetic.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// An extent for each dimension.
using Part = std::vector<int64_t>;

bool is_link(const ScheduleState& state, const Stage& stage) {
  return as_product(stage) && !stage.scan_axis && !state.is_layout_free(stage.tensor) &&
         std::ranges::any_of(stage.inputs(),
                             std::bind_front(&ScheduleState::is_layout_free, &state));
}

std::vector<Stage> links_of(const ScheduleState& state, const Group& group) {
  std::vector<Stage> links;
  for (const Tensor& tensor : earlier_reductions(state, group)) {
    const Stage& stage = state.stage(tensor.name()).stage;
    if (is_link(state, stage)) links.push_back(stage);
  }
  return links;
}

Sizer narrowed_to(Sizer size, const Stage& stage, const Part& part) {
  for (size_t axis = 0; axis < part.size(); ++axis)
    size = size.narrowed(stage.axes[axis], part[axis]);
  return size;
}

/// What a stage reads at `load`, with its axes as `size` has them. Windows overlap.
Part part_read(const Sizer& size, const Load& load) {
  Part part;
  for (const Expr& index : load.indices) {
    const int64_t whole = size(load.tensor.dim(part.size()));
    int64_t reach = 1;
    for (const Var& axis : variables_in(index)) {
      if (axis.is_symbol()) continue;
      const int64_t stride = stride_of(index, axis).value_or(whole).as_int().value_or(whole);
      reach += std::abs(stride) * (size.extent(axis) - 1);
    }
    part.push_back(std::min(reach, whole));
  }
  return part;
}

/// What it takes of `tensor` to compute the part `task` of `head`.
Part part_needed(const ScheduleState& state, const Sizer& size, const Tensor& head,
                 const Part& task, const Tensor& tensor) {
  if (tensor == head) return task;
  Part part(tensor.rank(), 1);
  for (const StageSchedule* reader : state.readers(tensor)) {
    const Stage& stage = reader->stage;
    const Sizer within =
        narrowed_to(size, stage, part_needed(state, size, head, task, stage.tensor));
    for (const Load& load : loads_in(stage.value)) {
      if (load.tensor == tensor)
        std::ranges::transform(part, part_read(within, load), part.begin(), std::ranges::max);
    }
  }
  return part;
}

/// `size` has the axes of one task's part.
ChainEstimate::Link estimate_link(const ScheduleState& state, const Sizer& size,
                                  const Stage& stage) {
  const RegisterTileEstimate tile = tile_estimate(size, stage, stage.axes.size() - 1);
  double slots = HUGE_VAL;
  for (int64_t vectors = 1; vectors <= tile.registers / 4; ++vectors) {
    if (tile.width % vectors == 0) slots = std::min(slots, tile.least_cost(vectors));
  }
  const double planes =
      size.iterations(stage) / static_cast<double>(tile.height * size.extent(stage.axes.back()));
  ChainEstimate::Link link{
      .instructions = slots * planes,
      .result_bytes = size.volume(stage.axes) * static_cast<double>(size_of(stage.tensor.type()))};
  for (const Load& load : loads_in(stage.value)) {
    if (state.is_layout_free(load.tensor))
      link.weight_bytes +=
          static_cast<double>(size_of(load.tensor.type(), product_of(part_read(size, load))));
  }
  return link;
}

/// Whole inner axes, a band of the next and one element of the others; and a block of the columns.
std::vector<Part> task_shapes(const Part& whole, const Tiles& tiles) {
  constexpr int64_t most_bands = 256;
  const size_t columns = tiles.vector_axis;
  std::vector<Part> shapes;
  for (const int64_t panels : {0, 8, 6, 4, 3, 2, 1}) {
    Part task = whole;
    if (panels > 0) task[columns] = panels * tiles.registers[columns];
    if (panels > 0 && task[columns] >= whole[columns]) continue;
    shapes.push_back(task);
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      const int64_t unit = tiles.registers[axis];
      for (int64_t bands = 2; axis != columns && task[axis] > unit && bands <= most_bands;
           bands *= 2) {
        task[axis] = round_up(ceil_div(whole[axis], bands), unit);
        shapes.push_back(task);
      }
      // Further cuts would only repeat more of each window.
      if (axis != columns && axis + 3 >= whole.size()) break;
    }
  }
  return shapes;
}

Part choose_chain_task(Schedule& schedule, const Sizer& size, const Group& group,
                       const Tiles& tiles) {
  const ScheduleState& state = schedule.state();
  std::vector<Stage> stages = links_of(state, group);
  stages.push_back(group.core);
  Part whole;
  for (const Var& axis : group.head.axes) whole.push_back(size.extent(axis));
  Part best;
  double least = HUGE_VAL;
  for (const Part& task : task_shapes(whole, tiles)) {
    ChainEstimate estimate;
    for (size_t axis = 0; axis < task.size(); ++axis)
      estimate.tasks *= ceil_div(whole[axis], task[axis]);
    for (const Stage& stage : stages) {
      const Part part = part_needed(state, size, group.head.tensor, task, stage.tensor);
      estimate.links.push_back(estimate_link(state, narrowed_to(size, stage, part), stage));
    }
    if (const double cycles = estimate.cycles(size.target()); cycles < least) {
      least = cycles;
      best = task;
    }
  }
  for (size_t axis = 0; axis < best.size(); ++axis) {
    const int64_t unit = tiles.registers[axis];
    best[axis] =
        unit * schedule.sample_tile(decision_of(group.head, "task_" + group.head.axes[axis].name()),
                                    ceil_div(whole[axis], unit), ceil_div(best[axis], unit));
  }
  return best;
}

}  // namespace

bool ends_chain(const ScheduleState& state, const Group& group) {
  const auto has_axes = [](const Stage& stage) { return !stage.axes.empty(); };
  if (!group.core.is_reduction() || group.core.scan_axis || !has_axes(group.core)) return false;
  const std::vector<Stage> links = links_of(state, group);
  return !links.empty() && std::ranges::all_of(links, has_axes);
}

std::optional<TaskLoop> schedule_chain(Schedule& schedule, const Sizer& size, const Group& group) {
  const VectorAxis axis = choose_vector_axis(schedule, size, group).value();
  if (axis.reduces)
    return schedule_along_reduction(schedule, size, group, axis.position, /*tasks=*/true);
  Tiles tiles = choose_tiles(schedule, size, group, axis.position, /*tasks=*/false);
  tiles.task = choose_chain_task(schedule, size, group, tiles);
  return schedule_tiles(schedule, size, group, std::move(tiles));
}

bool schedule_link(Schedule& schedule, const Sizer& size, const Group& group, const Site& site) {
  const ScheduleState& state = schedule.state();
  const std::string name = group.head.tensor.name();
  if (!is_link(state, group.core) || !state.is_movable(state.stage(name)) ||
      !site.encloses_readers(state, group.head) || !std::isfinite(site.waste(state, group)))
    return false;
  const Part part = part_needed(state, size, site.head().tensor, site.task(), group.head.tensor);
  schedule.apply(ComputeAt{name, site.loop()});
  schedule_group(schedule, narrowed_to(narrowed_to(size, group.head, part), group.core, part),
                 group,
                 /*tasks=*/false);
  return true;
}

}  // namespace hone
