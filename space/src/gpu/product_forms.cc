#include "gpu/product_forms.h"

#include <algorithm>
#include <cmath>

#include "gpu/product_tiles.h"
#include "hone/core/arithmetic.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/three_products.h"

namespace hone {
namespace {

Stage current(const Schedule& schedule, const Stage& stage) {
  return schedule.state().stage(stage.tensor.name()).stage;
}

bool reads_only_weights(const ScheduleState& state, const Expr& value) {
  return std::ranges::all_of(loads_in(value),
                             [&](const Load& load) { return state.is_layout_free(load.tensor); });
}

void join_side(Schedule& schedule, const Sizer& size, Group& group, int64_t factor,
               bool on_tensor_cores) {
  constexpr int64_t short_side = 64;
  const std::vector<size_t> axes = as_product(group.core).value().own_axes.at(factor);
  if (axes.size() < 2 || axes.back() - axes.front() + 1 != axes.size()) return;
  const bool pays =
      group.core.reduced.size() > 1 || size.extent(group.core.axes[axes.back()]) < short_side;
  if (!schedule.sample_flag(decision_of(group.core, factor == 0 ? "join_left" : "join_right"),
                            on_tensor_cores && pays))
    return;
  const auto join = [&](const Stage& stage) {
    Loops loops;
    for (const size_t axis : axes) loops.push_back(loop_of(stage, stage.axes[axis]));
    schedule.apply(JoinAxes{loops});
  };
  join(group.head);
  if (group.has_epilogue()) join(group.core);
  group = {current(schedule, group.head), current(schedule, group.core)};
}

/// A step of the tensor cores would be mostly padding, as in a convolution of three channels.
void join_short_terms(Schedule& schedule, const Sizer& size, Group& group) {
  std::vector<Var> terms = group.core.reduced;
  const int64_t step = warp_product_bytes / size_of(factor_of(group.core, 0).type());
  if (terms.size() < 2 || std::ranges::any_of(terms, [&](const Var& axis) {
        return axis.extent().range().max >= step;
      }))
    return;
  const Expr varying =
      factor_of(group.core, reads_only_weights(schedule.state(), factor_of(group.core, 0)) ? 1 : 0);
  std::ranges::stable_partition(terms,
                                [&](const Var& axis) { return !runs_along(size, varying, axis); });
  schedule.apply(JoinAxes{axis_loops(group.core, terms)});
  group = {current(schedule, group.head), current(schedule, group.core)};
}

}  // namespace

Group with_joined_axes(Schedule& schedule, const Sizer& size, Group group, GpuInstructions unit) {
  const bool on_tensor_cores = unit != GpuInstructions::Plain;
  for (const int64_t factor : {0, 1}) join_side(schedule, size, group, factor, on_tensor_cores);
  if (on_tensor_cores) join_short_terms(schedule, size, group);
  return group;
}

Interleaved with_wide_stores(Schedule& schedule, const Sizer& size, const Group& group) {
  const auto& [head, core] = group;
  const int64_t across = column_factor(size, group);
  const std::vector<size_t> axes = as_product(core).value().own_axes.at(across);
  const Var& column = core.axes[axes.back()];
  // Any other factor would have to be fetched in that order.
  const bool can_move =
      axes.size() == 1 && reads_only_weights(schedule.state(), factor_of(core, across));
  std::vector<int64_t> options =
      powers_of_two(2, can_move ? widest_access_bytes / size_of(head.tensor.type()) : 2);
  // A tile must not be wider than a single group, since padding would not follow that order.
  constexpr int64_t narrowest_tile = 32;
  const int64_t columns = column.extent().as_int().value_or(1);
  std::erase_if(options, [&](int64_t run) {
    return run > 2 && (columns < narrowest_tile || columns % (4 * run) != 0);
  });
  const int64_t run = sample_near(schedule, decision_of(core, "run"), options, 8);
  if (run == 2 && group.has_epilogue()) return {group};
  const std::string moved = schedule.apply(Interleave{loop_of(core, column), run});
  if (group.has_epilogue()) schedule.apply(Inline{core.tensor.name()});
  return {{current(schedule, head), schedule.state().stage(moved).stage}, run};
}

bool schedule_by_three_products(Schedule& schedule, const Sizer& size, const Group& group,
                                GpuInstructions allowed) {
  constexpr double worth_three_kernels = 1 << 28;
  // Only the GPUs for data centres multiply TF32 much faster than floats.
  const int capability = size.target().gpu.capability;
  const bool pays = (capability == 80 || allowed == GpuInstructions::Warpgroups) &&
                    size.iterations(group.core) >= worth_three_kernels;
  if (allowed == GpuInstructions::Plain || capability < 80 ||
      !suits_three_products(schedule.state(), group.core) ||
      !schedule.sample_flag(decision_of(group.core, "three_products"), pays))
    return false;
  const ThreeProductsStages stages = schedule.apply(ThreeProducts{group.core.tensor.name()});
  if (group.has_epilogue()) schedule.apply(Inline{group.core.tensor.name()});
  // A weight's parts are prepared when its factor is.
  for (const std::string& parts : {stages.left, stages.right}) {
    if (reads_only_weights(schedule.state(), schedule.state().stage(parts).stage.value))
      schedule.apply(Inline{parts});
  }
  const Stage& head = group.head;
  const LoopRef thread = one_thread_each(schedule, axis_loops(head, head.axes),
                                         sample_threads(schedule, size, head, 256));
  for (const std::string& guard : {stages.direct, stages.doubts})
    schedule.apply(ComputeAt{guard, thread});
  return true;
}

std::optional<std::string> split_sum(Schedule& schedule, const Sizer& size, const Group& group) {
  constexpr double usual_tile = 64 * 64;
  constexpr int64_t fewest_terms = 512;
  constexpr int64_t most_parts = 16;
  const Stage& core = group.core;
  const Var& axis =
      *std::ranges::max_element(core.reduced, {}, [&](const Var& own) { return size.extent(own); });
  const int64_t extent = axis.extent().as_int().value_or(0);
  const int64_t step = tile_row_bytes / size_of(factor_of(core, 0).type());
  const std::vector<int64_t> options = powers_of_two(1, std::min(most_parts, extent / step));
  // Each part of a tile should have a multiprocessor to itself.
  const double tiles = std::ceil(size.volume(core.axes) / usual_tile);
  const auto useful = static_cast<int64_t>(
      std::min(size.target().gpu.processors / tiles, size.volume(core.reduced) / fewest_terms));
  const int64_t parts = sample_near(schedule, decision_of(core, "parts"), options, useful);
  if (parts == 1) return std::nullopt;
  std::string added =
      schedule.apply(SplitReduction{loop_of(core, axis), round_up(ceil_div(extent, parts), step)});
  schedule_elements(schedule, size, {current(schedule, group.head), current(schedule, core)});
  return added;
}

}  // namespace hone
