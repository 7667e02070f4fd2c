// A product of activations and weights that are both quantised in blocks:
//   parallel tasks
//     for each panel of columns, which is one vector wide
//       for each tile of rows
//         for each block
//           for each row, unrolled
//             the block's integer product, which is then scaled and added
// The rows of a tile share the work of unpacking the weights. The first of two products that meet
// in a gate has no tasks of its own, and runs in those of the second.
#include "block_product_rule.h"

#include "dot_products.h"
#include "group_loops.h"
#include "hone/core/cache_line.h"
#include "hone/core/narrow_types.h"
#include "hone/cost_model/estimates.h"
#include "hone/ir/instruction.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// For weights of the shape [columns, blocks, terms].
Layout block_layout(const DotProduct& dot, int64_t lanes) {
  Layout layout{{0, lanes}, {1, 1}, {2, dot.terms}};
  std::ranges::copy(dot.layout(0, 2, lanes), std::back_inserter(layout));
  return layout;
}

/// Returns the copy.
Tensor prepare_in_layout(Schedule& schedule, const Stage& reader, const Tensor& constant,
                         const Layout& layout) {
  const std::string name =
      schedule.apply(RewriteLayout{reader.tensor.name(), constant.name(), layout});
  const Stage copy = schedule.state().stage(name).stage;
  schedule.apply(Parallel{loop_of(copy, copy.axes[0])});
  return copy.tensor;
}

std::optional<Stage> blocks_of(const ScheduleState& state, const Stage& total) {
  for (const Tensor& input : total.inputs()) {
    const StageSchedule* parts = state.producer(input);
    if (parts != nullptr && sums_blocks(total, parts->stage) && state.is_movable(*parts) &&
        !parts->is_scheduled() && parts->stage.reduced.size() == 1 &&
        state.readers(input).size() == 1)
      return parts->stage;
  }
  return std::nullopt;
}

/// The columns are the last axis. The rows of a tile are a multiple of `step`.
Tiles choose_block_tiles(Schedule& schedule, const Sizer& size, const Group& group, int64_t lanes,
                         int64_t step) {
  constexpr int64_t most_rows = 12;
  const size_t column = group.core.axes.size() - 1;
  Tiles tiles{.vector_axis = column,
              .lanes = lanes,
              .registers = std::vector<int64_t>(column + 1, 1),
              .task_order = order_with(column + 1, column, column),
              .tile_order = order_with(column + 1, column, 0),
              .shared_panel = lanes};
  tiles.registers[column] = lanes;
  if (column == 0) return tiles;
  const int64_t height = size.extent(group.core.axes[column - 1]);
  std::vector<int64_t> heights;
  for (int64_t rows = step; rows <= std::min(height, most_rows); rows += step)
    heights.push_back(rows);
  tiles.registers[column - 1] = schedule.sample_category(
      decision_of(group.head, "rows"), heights,
      std::min<int64_t>(heights.back(), size.target().vector_registers() / 4));
  return tiles;
}

std::vector<int64_t> choose_block_tasks(Schedule& schedule, const Sizer& size, const Group& group,
                                        const Stage& parts, const Tiles& tiles) {
  constexpr int64_t usual_tiles_of_task = 8;
  constexpr int64_t tasks_for_each_thread = 16;
  const size_t column = tiles.vector_axis;
  const auto count_along = [&](size_t axis) {
    return ceil_div(size.extent(group.core.axes[axis]), tiles.registers[axis]);
  };
  std::vector<int64_t> task = tiles.registers;
  int64_t row_tasks = 1;
  if (column > 0) {
    const int64_t count = count_along(column - 1);
    const int64_t per_task =
        schedule.sample_tile(decision_of(group.head, "task_rows"), count, usual_tiles_of_task);
    task[column - 1] *= per_task;
    row_tasks = ceil_div(count, per_task);
  }
  const double worthwhile = worthwhile_tasks(parts.value, size.iterations(parts));
  const int64_t wanted = std::llround(
      std::min(worthwhile, static_cast<double>(size.target().threads * tasks_for_each_thread)));
  const int64_t panels = count_along(column);
  // Where there are rows enough to share out, a task is still kept short.
  const int64_t column_tasks = std::max<int64_t>(1, row_tasks > 1 ? wanted / 8 : wanted);
  task[column] *= schedule.sample_tile(decision_of(group.head, "task_columns"), panels,
                                       ceil_div(panels, column_tasks));
  return task;
}

/// The instruction that takes two rows at once, if there is one that reads the weights as `dot`
/// does and it is chosen. It cannot leave out columns. Packs the activations for it.
const Instruction* choose_row_pairs(Schedule& schedule, const Sizer& size, const Group& group,
                                    const Stage& parts, const DotProduct& dot) {
  const Instruction* pairs = for_two_rows(size.target(), dot);
  const size_t rank = parts.axes.size();
  if (pairs == nullptr || rank < 3 || size.extent(parts.axes[rank - 3]) < 2 ||
      simplify(parts.axes[rank - 2].extent() % pairs->formula().axes[1].extent()) != 0)
    return nullptr;
  std::vector<Load> factors = loads_in(parts.value);
  std::erase_if(factors, [&](const Load& load) { return load.tensor == dot.columns; });
  const Load& rows = factors.front();
  const auto row = static_cast<int64_t>(rank) - 3;
  if (rows.indices.size() != rank || rows.indices[row] != parts.axes[row] ||
      !schedule.sample_flag(decision_of(group.head, "row_pairs"), true))
    return nullptr;

  Layout layout;
  for (int64_t dim = 0; dim <= row + 1; ++dim) layout.push_back({dim, dim == row ? 2 : 1});
  for (const Digit& digit : pairs->operands[1].slots)
    layout.push_back({digit.dim == 0 ? row : row + 2, digit.stride});
  schedule.apply(CacheRead{parts.tensor.name(), rows.tensor.name(), layout});
  return pairs;
}

/// The loop of `core` that counts the blocks.
LoopRef innermost_reducing_loop(const StageSchedule& core) {
  return core.ref(*std::find_if(core.order.rbegin(), core.order.rend(),
                                [&](LoopId loop) { return core.loops[loop].reduces; }));
}

/// With few rows, memory is what the product waits for.
void prefetch_weights(Schedule& schedule, const Stage& head, const Stage& parts,
                      const Tensor& weights, const Tiles& tiles) {
  constexpr int64_t fewest_busy_rows = 4;
  const int64_t rows = product_of(tiles.registers) / tiles.lanes;
  const int64_t bytes_ahead =
      schedule.sample_category(decision_of(head, "bytes_ahead"), {0, 512, 1024, 2048, 4096},
                               rows < fewest_busy_rows ? 2048 : 0);
  if (bytes_ahead == 0) return;
  const DType type = weights.type();
  const int64_t block_bytes = size_of(type, tiles.lanes * *parts.reduced[0].extent().as_int());
  schedule.apply(PrefetchAhead{loop_of(parts, parts.axes.back()), weights.name(),
                               8 * bytes_ahead / bits_of(type),
                               ceil_div(block_bytes, cache_line_bytes)});
}

void schedule_blocks(Schedule& schedule, const Stage& core, const Stage& parts,
                     const DotProduct& dot, const Instruction* pairs) {
  const StageSchedule& total = schedule.state().stage(core.tensor.name());
  // If one instruction takes a whole block, each row is finished before the next needs a register.
  const bool is_one_step = parts.reduced[0].extent() == dot.terms && pairs == nullptr;
  const LoopRef place =
      is_one_step ? total.ref(total.order[total.order.size() - 2]) : innermost_reducing_loop(total);
  schedule.apply(ComputeAt{parts.tensor.name(), place});

  Loops rows = axis_loops(parts, parts.axes);
  const LoopRef block = rows.back();
  const LoopRef lanes = rows[rows.size() - 2];
  rows.resize(rows.size() - 2);
  const auto [steps, terms] =
      schedule.apply(Split{loop_of(parts, parts.reduced[0]), dot.terms, Tail::Peel});
  Loops order = joined({{block, steps}, rows, {lanes}});
  order.insert(order.end() - (pairs != nullptr ? 2 : 1), terms);
  schedule.apply(Reorder{order});
  for (const LoopRef& row : rows) schedule.apply(Unroll{row});
  schedule.apply(Vectorize{lanes});
  schedule.apply(Tensorize{terms, (pairs != nullptr ? pairs : dot.row)->name});
}

}  // namespace

bool schedule_block_product(Schedule& schedule, const Sizer& size, const Group& group,
                            std::vector<Site>& sites) {
  const std::optional<Stage> parts = blocks_of(schedule.state(), group.core);
  if (!parts || parts->axes.size() < 2 || !parts->reduced[0].extent().as_int()) return false;
  const Var& column = parts->axes[parts->axes.size() - 2];
  const int64_t lanes = size.lanes(*parts, column);
  const auto dot = choose_dot_product(size, *parts, column, parts->reduced[0], lanes);
  if (!dot || !schedule.state().is_layout_free(dot->columns)) return false;
  const std::vector<Load> factors = loads_in(parts->value);
  if (std::ranges::find(factors, dot->columns, &Load::tensor)->indices !=
      Indices{column, parts->axes.back(), parts->reduced[0]})
    return false;

  const Tensor weights =
      prepare_in_layout(schedule, *parts, dot->columns, block_layout(*dot, lanes));
  const Instruction* pairs = choose_row_pairs(schedule, size, group, *parts, *dot);
  Tiles tiles = choose_block_tiles(schedule, size, group, lanes, pairs != nullptr ? 2 : 1);
  if (place(schedule, sites, group) == nullptr)
    tiles.task = choose_block_tasks(schedule, size, group, *parts, tiles);
  if (std::optional<TaskLoop> tasks = schedule_tiles(schedule, size, group, tiles))
    sites.emplace_back(size, group, std::move(*tasks));
  schedule_blocks(schedule, group.core, *parts, *dot, pairs);
  prefetch_weights(schedule, group.head, *parts, weights, tiles);
  return true;
}

void lay_out_gathered_blocks(Schedule& schedule, const Sizer& size, const Stage& stage) {
  const auto is_table = [&](const Load& load) {
    return schedule.state().is_layout_free(load.tensor) && load.tensor.rank() > 1 &&
           !loads_in(load.indices[0]).empty();
  };
  std::vector<Load> tables = loads_in(stage.value);
  std::erase_if(tables, std::not_fn(is_table));
  const auto weights = std::ranges::find_if(tables, [](const Load& load) {
    return load.tensor.rank() == 3 && !is_float(load.tensor.type());
  });
  if (weights == tables.end() || tables.size() == 1) return;  // it has no scales
  const auto dot = block_dot_product(size.target(), weights->tensor, size(weights->tensor.dim(2)));
  if (!dot) return;
  const int64_t lanes = size.target().vector_bytes() / size_of(DType::I32);
  for (const Tensor& table : stage.inputs()) {
    if (table == weights->tensor) {
      prepare_in_layout(schedule, stage, table, block_layout(*dot, lanes));
    } else if (table.rank() == 2 && std::ranges::count(tables, table, &Load::tensor) > 0) {
      prepare_in_layout(schedule, stage, table, {{0, lanes}, {1, 1}, {0, 1}});
    }
  }
}

}  // namespace hone
