#include "tiles.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "groups.h"
#include "hone/core/arithmetic.h"
#include "hone/cost_model/estimates.h"
#include "hone/ir/product.h"
#include "loops.h"
#include "quantized_weights.h"

namespace hone {
namespace {

constexpr int64_t tasks_per_thread = 8;  // enough for stealing to even out the threads

std::vector<int64_t> up_to(int64_t last) {
  std::vector<int64_t> numbers(std::max<int64_t>(last, 1));
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

/// Counts the gathers that vectors along `choice` would need.
VectorAxisEstimate estimate_for(const ScheduleState& state, const Sizer& size, const Group& group,
                                VectorAxis choice) {
  const auto& [head, core] = group;
  const Var& axis = (choice.reduces ? core.reduced : core.axes)[choice.position];
  VectorAxisEstimate estimate{.extent = size.extent(axis),
                              .lanes = size.lanes(core, axis),
                              .reduces = choice.reduces,
                              .terms = size.volume(core.reduced),
                              .iterations = size.iterations(core)};
  for (const Load& load : loads_in(core.value)) {
    if (!size.gathers(load, axis, estimate.lanes)) continue;
    if (choice.reduces || !is_packable(core, load, axis)) {
      estimate.gathered.push_back(estimate.iterations);
    } else if (!state.is_layout_free(load.tensor)) {
      // A constant would be packed ahead of time, for free. Another copy is gathered, stored and
      // fetched again.
      constexpr double gathers_per_copy = 2.5;
      estimate.gathered.push_back(gathers_per_copy *
                                  static_cast<double>(size(element_count(load.tensor.shape()))));
    }
  }
  if (choice.reduces) return estimate;

  std::vector<Load> per_result = group.has_epilogue() ? loads_in(head.value) : std::vector<Load>{};
  std::erase_if(per_result, [&](const Load& load) { return load.tensor == group.core.tensor; });
  per_result.push_back({head.tensor, as_indices(head.axes)});
  estimate.gathers_per_result = std::ranges::count_if(per_result, [&](const Load& load) {
    return size.gathers(load, group.head.axes[choice.position], estimate.lanes);
  });
  return estimate;
}

/// The other axes, innermost first, and before all those along which a loaded vector is reused.
std::vector<size_t> row_axes(const Sizer& size, const Stage& core, size_t vector_axis) {
  const std::vector<Load> loads = loads_in(core.value);
  std::vector<size_t> reusing;
  std::vector<size_t> others;
  for (size_t axis = core.axes.size(); axis-- > 0;) {
    if (axis == vector_axis || size.extent(core.axes[axis]) == 1) continue;
    const bool reuses = std::ranges::any_of(loads, [&](const Load& load) {
      return depends_on(load, core.axes[vector_axis]) && !depends_on(load, core.axes[axis]);
    });
    (reuses ? reusing : others).push_back(axis);
  }
  return reusing.empty() ? others : reusing;
}

/// Whether vectors along `axis` read weights that are too large to keep in a layout for each band.
bool shares_panels(const Schedule& schedule, const Sizer& size, const Stage& core,
                   const Var& axis) {
  if (schedule.workload().symbols().empty()) return false;
  return std::ranges::any_of(loads_in(core.value), [&](const Load& load) {
    return schedule.state().is_layout_free(load.tensor) && is_packable(core, load, axis) &&
           size.bytes(load.tensor) > static_cast<double>(size.target().l1_bytes);
  });
}

/// The time of the busiest thread over the mean, when they share so many equal `pieces`.
double imbalance(const Sizer& size, int64_t pieces) {
  return static_cast<double>(round_up(pieces, size.target().threads)) / static_cast<double>(pieces);
}

/// The widths of a register tile that are worth trying, in vectors.
std::vector<int64_t> tile_widths(const RegisterTileEstimate& estimate) {
  return up_to(std::min(estimate.width, estimate.height > 2 ? estimate.registers / 4 : 12));
}

/// The best of `axes` at moderate sizes, if it decides the layout of weights that bands share.
std::optional<VectorAxis> shared_vector_axis(const Schedule& schedule, const Sizer& size,
                                             const Group& group,
                                             const std::vector<VectorAxis>& axes) {
  const auto is_shared = [&](VectorAxis axis) {
    return !axis.reduces &&
           shares_panels(schedule, size, group.core, group.core.axes[axis.position]);
  };
  if (std::ranges::none_of(axes, is_shared)) return std::nullopt;
  const VectorAxis best = std::ranges::min(axes, {}, [&](VectorAxis axis) {
    return estimate_for(schedule.state(), size.for_all_bands(), group, axis).cost();
  });
  return is_shared(best) ? std::optional(best) : std::nullopt;
}

/// It is no decision, so that bands agree on it however they are tuned.
std::optional<int64_t> shared_panel(const Schedule& schedule, const Sizer& size, const Stage& core,
                                    size_t vector_axis) {
  if (!shares_panels(schedule, size, core, core.axes[vector_axis])) return std::nullopt;
  const RegisterTileEstimate estimate = tile_estimate(size.for_all_bands(), core, vector_axis);
  const auto cost = [&](int64_t vectors) {
    // In calls with few rows, which are only some, the threads can share out nothing but panels.
    const double waiting = (imbalance(size, ceil_div(estimate.width, vectors)) - 1) / 6;
    // One width is favoured, so that kernels which read the same weights differently agree too.
    const bool is_usual = vectors == estimate.registers / 8;
    return estimate.least_cost(vectors) * (is_usual ? 0.99 : 1) * (1 + waiting);
  };
  return size.lanes(core, core.axes[vector_axis]) *
         std::ranges::min(tile_widths(estimate), {}, cost);
}

/// Whether a sum that is no matrix product gathers its terms, or ends in a general power. A tile of
/// such work is no faster than one vector, and takes long to compile.
bool works_lane_by_lane(const Group& group) {
  const auto gathers = [](const Load& load) {
    return loads_in(load.tensor(load.indices)).size() > 1;
  };
  bool is_slow = std::ranges::any_of(loads_in(group.core.value), gathers);
  visit(group.head.value,
        [&](const Expr& node) { is_slow |= as_binary(node, BinaryOp::Pow) != nullptr; });
  const std::optional<Product> product = as_product(group.core);
  return is_slow && !(product && !product->own_axes[0].empty() && !product->own_axes[1].empty());
}

std::vector<int64_t> choose_registers(Schedule& schedule, const Sizer& size, const Group& group,
                                      size_t vector_axis, std::optional<int64_t> panel) {
  const Stage& core = group.core;
  const int64_t lanes = size.lanes(core, core.axes[vector_axis]);
  const int64_t width = ceil_div(size.extent(core.axes[vector_axis]), lanes);
  std::vector<int64_t> tile(core.axes.size(), 1);
  if (!core.is_reduction()) {
    // Without accumulators, unrolling only saves counting. Copies gain too little to search.
    const int64_t vectors = std::min<int64_t>(width, operation_cost(core.value) > 8 ? 2 : 4);
    const bool is_copy = !schedule.state().is_result(core.tensor);
    tile[vector_axis] =
        lanes * (is_copy ? vectors
                         : schedule.sample_category(decision_of(group.head, "vectors"),
                                                    up_to(std::min<int64_t>(width, 8)), vectors));
    return tile;
  }

  if (works_lane_by_lane(group)) {
    tile[vector_axis] = panel.value_or(lanes);
    return tile;
  }

  const std::vector<size_t> rows = row_axes(size, core, vector_axis);
  const RegisterTileEstimate estimate = tile_estimate(size, core, vector_axis);
  std::vector<int64_t> widths = tile_widths(estimate);
  if (panel) {
    std::erase_if(widths, [&](int64_t v) { return v * lanes % *panel != 0; });
    if (widths.empty()) widths = {*panel / lanes};
  }
  // Each part of a narrowed axis must begin where a panel of the weights does.
  if (!panel && size.extent(core.axes[vector_axis]) < size(core.axes[vector_axis].extent()))
    std::erase_if(widths, [&](int64_t v) { return width % v != 0; });
  const auto cost = [&](int64_t v) {
    const int64_t tiles = ceil_div(width, v) * ceil_div(estimate.height, estimate.most_rows(v));
    return estimate.least_cost(v) * (panel ? imbalance(size, tiles) : 1);
  };
  const int64_t vectors =
      sample_by_cost(schedule, decision_of(group.head, "vectors"), widths, cost);
  tile[vector_axis] = vectors * lanes;
  if (rows.empty()) return tile;

  const int64_t count =
      sample_by_cost(schedule, decision_of(group.head, "rows"), up_to(estimate.most_rows(vectors)),
                     [&](int64_t r) { return estimate.cost(r, vectors); });
  tile[rows[0]] = count;
  // A short axis leaves registers for the next one.
  if (rows.size() > 1 && core.axes[rows[0]].extent() == count) {
    RegisterTileEstimate both = estimate;
    both.height *= size.extent(core.axes[rows[1]]);
    tile[rows[1]] = sample_by_cost(
        schedule, decision_of(group.head, "planes"), up_to(both.most_rows(vectors) / count),
        [&](int64_t planes) { return both.cost(planes * count, vectors); });
  }
  return tile;
}

/// Cuts the axes in `order` until there are `wanted` tasks. `unit` is the least that a task takes.
std::vector<int64_t> sample_tasks(Schedule& schedule, const Sizer& size, const Stage& head,
                                  const std::vector<size_t>& order,
                                  const std::vector<int64_t>& unit, int64_t wanted) {
  std::vector<int64_t> task(unit.size());
  for (const size_t axis : order) {
    const int64_t units = ceil_div(size.extent(head.axes[axis]), unit[axis]);
    const int64_t preferred = ceil_div(units, wanted);
    const std::string decision = decision_of(head, "task_" + head.axes[axis].name());
    task[axis] = unit[axis] * schedule.sample_tile(decision, units, preferred);
    // A symbolic axis that is typically short, such as a batch, is often 1.
    if (!head.axes[axis].extent().as_int() && units < wanted && unit[axis] == 1) continue;
    // An axis that is nearly enough is left at that, rather than cutting the next in two.
    wanted = std::max<int64_t>(1, wanted / ceil_div(units, preferred));
  }
  return task;
}

/// Enough to balance the threads and to keep each task's data in its core's cache.
int64_t wanted_tasks(const Sizer& size, const Group& group) {
  double bytes = size.bytes(group.head.tensor);
  for (const Tensor& input : group.core.inputs()) bytes += size.bytes(input);
  const double for_cache = bytes / static_cast<double>(size.target().l2_bytes) * 4;
  const auto for_threads = static_cast<double>(size.target().threads * tasks_per_thread);
  const double most = worthwhile_tasks(group.core.value, size.iterations(group.core));
  return std::llround(std::max(1.0, std::min(std::max(for_cache, for_threads), most)));
}

/// Gives each task one panel of weights to dequantise, if several register tiles would share it.
/// Says whether it did.
bool share_dequantized_panels(Schedule& schedule, const Sizer& size, const Group& group,
                              Tiles& tiles) {
  // Dequantising a weight costs about as much as 6 rows do, and a task's rows should stay in cache.
  constexpr int64_t fewest_rows = 32;
  constexpr int64_t most_rows = 256;
  const Stage& core = group.core;
  if (!dequantizes_weights(schedule.state(), core, core.axes[tiles.vector_axis])) return false;
  std::vector<size_t> rows = row_axes(size, core, tiles.vector_axis);
  std::ranges::reverse(rows);
  int64_t height = 1;
  int64_t tile_height = 1;
  for (const size_t axis : rows) {
    height *= size.extent(core.axes[axis]);
    tile_height *= tiles.registers[axis];
  }
  if (height == tile_height ||
      !schedule.sample_flag(decision_of(group.head, "dequantize_panels"), true))
    return false;

  const int64_t panels =
      std::llround(size.volume(core.axes)) / height /
      std::min(tiles.registers[tiles.vector_axis], size.extent(core.axes[tiles.vector_axis]));
  const int64_t for_threads = ceil_div(2 * int64_t{size.target().threads}, panels);
  const int64_t wanted =
      std::max(ceil_div(height, most_rows), std::min(for_threads, height / fewest_rows));
  const auto task = sample_tasks(schedule, size, group.head, rows, tiles.registers, wanted);
  tiles.task = tiles.registers;
  for (const size_t axis : rows) tiles.task[axis] = task[axis];
  return true;
}

/// The axes with the vector axis first. If that is the second of two along which only a product's
/// columns move, as when channels are in blocks, the other comes before it.
std::vector<size_t> columns_first(const Stage& core, size_t vector_axis) {
  std::vector<size_t> order = order_with(core.axes.size(), vector_axis, 0);
  const std::optional<Product> product = as_product(core);
  const std::vector<size_t> blocked{vector_axis - 1, vector_axis};
  if (product && vector_axis + 1 == order.size() &&
      std::ranges::count(product->own_axes, blocked) > 0) {
    std::erase(order, blocked[0]);
    order.insert(order.begin(), blocked[0]);
  }
  return order;
}

/// Whether the operands that are loaded as vectors are larger than those that are broadcast.
bool vectors_outweigh_rows(const Sizer& size, const Stage& core, const Var& vector_axis) {
  double excess = 0;
  for (const Load& load : loads_in(core.value)) {
    excess += size.bytes(load.tensor) * (depends_on(load, vector_axis) ? 1 : -1);
  }
  return excess > 0;
}

}  // namespace

RegisterTileEstimate tile_estimate(const Sizer& size, const Stage& core, size_t vector_axis) {
  const Var& axis = core.axes[vector_axis];
  const std::vector<size_t> rows = row_axes(size, core, vector_axis);
  // Products of 16 bits are made in a register of their own, and then added.
  const std::optional<Product> product = as_product(core);
  const int64_t spare = product && product->stored(0).type() == DType::I16 ? 1 : 0;
  return {rows.empty() ? 1 : size.extent(core.axes[rows[0]]),
          ceil_div(size.extent(axis), size.lanes(core, axis)),
          size.target().vector_registers() - spare, is_contraction(core, axis)};
}

bool is_contraction(const Stage& stage, const Var& vector_axis) {
  const std::vector<Load> loads = loads_in(stage.value);
  const auto along_reduction = [&](const Load& load) {
    return std::ranges::any_of(stage.reduced,
                               [&](const Var& axis) { return depends_on(load, axis); });
  };
  const auto has = [&](bool as_vector) {
    return std::ranges::any_of(loads, [&](const Load& load) {
      return along_reduction(load) && depends_on(load, vector_axis) == as_vector;
    });
  };
  return has(true) && has(false);
}

bool is_packable(const Stage& stage, const Load& load, const Var& vector_axis) {
  return stage.is_reduction() && load.tensor.fields().empty() && load.tensor != stage.tensor &&
         dimension_of(load, vector_axis) &&
         std::ranges::any_of(stage.reduced,
                             [&](const Var& axis) { return dimension_of(load, axis).has_value(); });
}

std::optional<VectorAxis> choose_vector_axis(Schedule& schedule, const Sizer& size,
                                             const Group& group) {
  std::vector<VectorAxis> axes;
  for (size_t i = group.core.axes.size(); i-- > 0;) axes.push_back({i, false});
  for (size_t k = group.core.reduced.size(); k-- > 0;) axes.push_back({k, true});
  if (axes.empty()) return std::nullopt;

  if (const auto shared = shared_vector_axis(schedule, size, group, axes)) return shared;
  std::vector<int64_t> positions(axes.size());
  std::iota(positions.begin(), positions.end(), 0);
  return axes[sample_by_cost(
      schedule, decision_of(group.head, "vector_axis"), positions,
      [&](int64_t i) { return estimate_for(schedule.state(), size, group, axes[i]).cost(); })];
}

Tiles choose_tiles(Schedule& schedule, const Sizer& size, const Group& group, size_t vector_axis,
                   bool tasks) {
  const Stage& core = group.core;
  const size_t rank = core.axes.size();
  const auto innermost = static_cast<int64_t>(rank) - 1;
  Tiles tiles{.vector_axis = vector_axis,
              .lanes = size.lanes(core, core.axes[vector_axis]),
              .shared_panel = shared_panel(schedule, size, core, vector_axis)};
  tiles.registers = choose_registers(schedule, size, group, vector_axis, tiles.shared_panel);
  tiles.task_order = tiles.tile_order = order_with(rank, vector_axis, innermost);

  tiles.dequantizes_panels = tasks && share_dequantized_panels(schedule, size, group, tiles);
  if (tiles.dequantizes_panels) return tiles;

  // The larger operand is divided among the tasks, so that it is read from afar only once.
  const bool contraction = is_contraction(core, core.axes[vector_axis]);
  if (core.is_reduction() && rank > 1) {
    std::vector<int64_t> places(rank);
    std::iota(places.begin(), places.end(), 0);
    const int64_t place = schedule.sample_category(decision_of(group.head, "tile_order"), places,
                                                   contraction ? 0 : innermost - 1);
    tiles.tile_order =
        place == 0 ? columns_first(core, vector_axis) : order_with(rank, vector_axis, place);
    // Rows that come from earlier reductions, as attention's do, can be made in their own tasks.
    const bool by_columns = contraction &&
                            vectors_outweigh_rows(size, core, core.axes[vector_axis]) &&
                            earlier_reductions(schedule.state(), {core, core}).empty();
    if (tasks && schedule.sample_flag(decision_of(group.head, "columns_first"), by_columns))
      tiles.task_order = columns_first(core, vector_axis);
  }
  if (tasks) {
    int64_t wanted = wanted_tasks(size, group);
    if (contraction && tiles.task_order[0] == vector_axis) {
      // Cutting the rows as well would read each panel of columns again.
      const int64_t panels =
          ceil_div(size.extent(core.axes[vector_axis]), tiles.registers[vector_axis]);
      wanted =
          std::min(wanted, std::max<int64_t>(panels, size.target().threads * tasks_per_thread));
    }
    tiles.task =
        sample_tasks(schedule, size, group.head, tiles.task_order, tiles.registers, wanted);
  }
  return tiles;
}

std::vector<int64_t> choose_row_tasks(Schedule& schedule, const Sizer& size, const Group& group,
                                      const std::vector<size_t>& order) {
  return sample_tasks(schedule, size, group.head, order, std::vector<int64_t>(order.size(), 1),
                      wanted_tasks(size, group));
}

}  // namespace hone
