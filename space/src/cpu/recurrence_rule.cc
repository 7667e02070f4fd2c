// Threads share a recurrence in one of two ways:
//
//   steps                                     parallel tasks of rows
//     parallel tasks of columns and rows        steps
//       tiles of columns                          tiles of columns
//         the products of the tile                  the products of the tile
//         the state of the tile                     the state of the tile
//
// On the left, each thread keeps its part of the weights in its own cache, and all meet after every
// step. On the right they never meet, but each reads all the weights.
#include "recurrence_rule.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "group_loops.h"
#include "groups.h"
#include "hone/core/arithmetic.h"
#include "hone/cost_model/estimates.h"
#include "sequences.h"

namespace hone {
namespace {

class RecurrenceScheduler {
 public:
  RecurrenceScheduler(Schedule& schedule, const Sizer& size, const Stage& state)
      : schedule_(schedule),
        size_(size),
        state_(state),
        scans_(scans_within(schedule.state(), state)),
        lanes_(size.lanes(state, state.axes.back())) {
    const StageSchedule& own = schedule.state().stage(state.tensor.name());
    for (size_t axis = 0; axis + 1 < state.axes.size(); ++axis) {
      if (schedule.state().is_independent(own, axis)) row_axes_.push_back(axis);
    }
    std::ranges::copy_if(scans_, std::back_inserter(products_),
                         [&](const Stage& scan) { return follows_columns(scan); });
  }

  void apply() {
    const bool by_rows =
        !row_axes_.empty() && schedule_.sample_flag(decision_of(state_, "by_rows"), prefers_rows());
    task_rows_ = choose_task_rows(by_rows);
    const auto [tasks, tiles] = arrange_state(by_rows);
    std::unordered_set<Tensor> grouped;
    for (const Stage& scan : scans_) {
      if (grouped.contains(scan.tensor)) continue;
      if (std::ranges::count(products_, scan.tensor, &Stage::tensor) > 0) {
        schedule_.apply(ComputeAt{scan.tensor.name(), tiles});
        schedule_tiles(schedule_, part_of(scan), {scan, scan}, product_tiles(scan));
        continue;
      }
      const Group group = group_of(schedule_.state(), size_, scan);
      grouped.insert(group.core.tensor);
      // Each task copies the last state for itself, so that a step needs but one parallel loop.
      const bool is_in_task = !by_rows && !group.core.is_reduction() && is_read_inside(scan, tasks);
      if (is_in_task) schedule_.apply(ComputeAt{scan.tensor.name(), tasks});
      if (by_rows || is_in_task) {
        schedule_group(schedule_, part_of(group.core), group, /*tasks=*/false);
      } else {
        schedule_group(schedule_, size_.for_one_step(group), group, /*tasks=*/true);
      }
    }
  }

 private:
  [[nodiscard]] bool is_read_inside(const Stage& scan, const LoopRef& loop) const {
    const ScheduleState& now = schedule_.state();
    return now.is_movable(now.stage(scan.tensor.name())) &&
           std::ranges::all_of(now.readers(scan.tensor), [&](const StageSchedule* reader) {
             return now.runs_inside(*reader, loop);
           });
  }

  /// Whether `scan` is a product of which each column of the state, alone, reads that column.
  [[nodiscard]] bool follows_columns(const Stage& scan) const {
    const auto reads_own_column = [&](const Load& load) {
      return load.tensor != scan.tensor || load.indices.back() == state_.axes.back();
    };
    return is_contraction(scan, scan.axes.back()) &&
           is_read_inside(scan, loop_of(state_, state_.scan_axis.value())) &&
           schedule_.state().readers(scan.tensor).size() == 1 &&
           schedule_.state().stage(state_.tensor.name()).reads(scan.tensor) &&
           std::ranges::all_of(loads_in(state_.value), reads_own_column);
  }

  [[nodiscard]] int64_t rows() const {
    return row_axes_.empty() ? 1 : size_.extent(state_.axes[row_axes_.back()]);
  }

  /// The multiplications, or other operations, of one step.
  [[nodiscard]] double step_work() const {
    double work = size_.iterations(state_);
    for (const Stage& scan : scans_) work += size_.iterations(scan);
    return work / static_cast<double>(size_.extent(state_.scan_axis.value()));
  }

  [[nodiscard]] bool prefers_rows() const {
    constexpr int64_t rows_to_hide_weights = 24;
    if (products_.empty()) return true;
    const int64_t each = rows() / size_.target().threads;
    // A row multiplies by each weight once.
    const double weight_bytes = step_work() / static_cast<double>(rows()) *
                                static_cast<double>(size_of(state_.tensor.type()));
    return each >= rows_to_hide_weights ||
           (each >= 1 && 2 * weight_bytes <= static_cast<double>(size_.target().l2_bytes));
  }

  int64_t choose_task_rows(bool by_rows) {
    constexpr int64_t most = 48;  // their sums stay in the first-level cache
    if (row_axes_.empty() || products_.empty()) return 1;
    const int64_t share = by_rows ? ceil_div(rows(), size_.target().threads) : rows();
    return schedule_.sample_tile(decision_of(state_, "task_rows"), rows(),
                                 ceil_div(share, ceil_div(share, most)));
  }

  /// In tiles. Threads meet after each step, which a short task does not make up for.
  int64_t choose_task_columns() {
    constexpr double least_work = 32768;
    const int64_t tiles = ceil_div(size_.extent(state_.axes.back()), tile_columns());
    const int64_t tasks = std::clamp<int64_t>(static_cast<int64_t>(step_work() / least_work), 1,
                                              size_.target().threads);
    return schedule_.sample_tile(decision_of(state_, "task_columns"), tiles,
                                 ceil_div(tiles, tasks));
  }

  /// The extent of the axes of `product` that its state lacks.
  [[nodiscard]] int64_t gates_of(const Stage& product) const {
    const bool has_gates = product.axes.size() > row_axes_.size() + 2;
    const int64_t gates = product.axes[product.axes.size() - 2].extent().as_int().value_or(1);
    return has_gates && gates <= vectors_in_tile ? gates : 1;
  }

  /// A register tile holds a few columns of every gate. They do not depend on sizes, so that all
  /// bands of sizes share one layout of the weights.
  [[nodiscard]] int64_t tile_columns() const {
    return lanes_ * (vectors_in_tile / (products_.empty() ? 1 : gates_of(products_.front())));
  }

  /// Returns the loops over tasks, and over tiles.
  std::pair<LoopRef, LoopRef> arrange_state(bool by_rows) {
    Loops axes = axis_loops(state_, state_.axes);
    Loops tasks;
    if (!by_rows) {
      tasks =
          split_axes(schedule_, axes, {axes.size() - 1},
                     std::vector(axes.size(), tile_columns() * choose_task_columns()), Tail::Clamp);
    }
    std::vector<int64_t> task(axes.size(), 1);
    if (!row_axes_.empty()) task[row_axes_.back()] = task_rows_;
    tasks = joined({tasks, split_axes(schedule_, axes, row_axes_, task, Tail::Clamp)});
    const auto [tiles, columns] = schedule_.apply(Split{axes.back(), tile_columns(), Tail::Peel});
    const auto [vectors, lanes] = schedule_.apply(Split{columns, lanes_});

    // The parts of a state, such as an LSTM's output and cell, share most of their work.
    const Loops steps{loop_of(state_, state_.scan_axis.value())};
    Loops serial;
    Loops parts;
    for (size_t axis = 0; axis + 1 < axes.size(); ++axis) {
      if (axes[axis] == steps.front()) continue;
      const bool is_part =
          state_.axes[axis].extent() == 2 && std::ranges::count(row_axes_, axis) == 0;
      (is_part ? parts : serial).push_back(axes[axis]);
    }
    schedule_.apply(Reorder{joined({by_rows ? joined({tasks, steps}) : joined({steps, tasks}),
                                    {tiles},
                                    serial,
                                    {vectors},
                                    parts,
                                    {lanes}})});
    for (const LoopRef& part : parts) schedule_.apply(Unroll{part});
    schedule_.apply(Vectorize{lanes});
    const LoopRef parallel = fused(schedule_, tasks);
    schedule_.apply(Parallel{parallel});
    return {parallel, tiles};
  }

  /// Sizes for what one step of one task computes of `scan`.
  [[nodiscard]] Sizer part_of(const Stage& scan) const {
    Sizer part = size_.for_one_step({scan, scan});
    for (const size_t axis : row_axes_)
      part = part.narrowed(scan.axes[axis], axis == row_axes_.back() ? task_rows_ : 1);
    return part;
  }

  Tiles product_tiles(const Stage& product) {
    const size_t last = product.axes.size() - 1;
    Tiles tiles{
        .vector_axis = last, .lanes = lanes_, .registers = std::vector<int64_t>(last + 1, 1)};
    tiles.tile_order = order_with(last + 1, last, 0);
    tiles.registers[last] = tile_columns();
    tiles.registers[last - 1] = gates_of(product);
    if (row_axes_.empty()) return tiles;
    const int64_t vectors = product_of(tiles.registers) / lanes_;
    const RegisterTileEstimate estimate{task_rows_, vectors, size_.target().vector_registers(),
                                        true};
    std::vector<int64_t> heights(estimate.most_rows(vectors));
    std::iota(heights.begin(), heights.end(), 1);
    tiles.registers[row_axes_.back()] =
        sample_by_cost(schedule_, decision_of(product, "rows"), heights,
                       [&](int64_t height) { return estimate.cost(height, vectors); });
    return tiles;
  }

  static constexpr int64_t vectors_in_tile = 4;

  Schedule& schedule_;
  const Sizer& size_;
  const Stage& state_;
  std::vector<Stage> scans_;
  int64_t lanes_;
  std::vector<size_t> row_axes_;  // whose indices take their steps apart
  std::vector<Stage> products_;   // the scans that are computed a tile of the state at a time
  int64_t task_rows_ = 1;
};

}  // namespace

bool schedule_recurrence(Schedule& schedule, const Sizer& size, const Stage& state) {
  const std::vector<Stage> scans = scans_within(schedule.state(), state);
  const auto has_columns = [](const Stage& scan) {
    return scan.axes.size() > 1 && scan.axes.front() == scan.scan_axis;
  };
  if (scans.empty() || state.is_reduction() || !has_columns(state) ||
      !std::ranges::all_of(scans, has_columns))
    return false;
  RecurrenceScheduler(schedule, size, state).apply();
  return true;
}

}  // namespace hone
