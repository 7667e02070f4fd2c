// A group's loops, from the outermost:
//   parallel tasks
//     blocks of the reduction, if its operands would not stay in the first-level cache
//       register tiles
//         the reduction
//           unrolled rows, unrolled vectors, lanes
// The elementwise work that follows is done for each register tile, or else for a task's sums in
// loops of its own.
#include "group_loops.h"

#include <algorithm>

#include "along_reduction.h"
#include "dot_products.h"
#include "hone/core/arithmetic.h"
#include "hone/target/instructions.h"
#include "quantized_weights.h"

namespace hone {
namespace {

constexpr int64_t widest_window = 7;

/// The reduced axes by falling stride in the operands that cannot be rearranged.
std::vector<Var> reduction_order(const ScheduleState& state, const Sizer& size, const Stage& core) {
  const auto stride = [&](const Var& axis) {
    int64_t sum = 0;
    for (const Load& load : loads_in(core.value)) {
      if (!state.is_layout_free(load.tensor)) sum += std::abs(size.stride(load, axis).value_or(0));
    }
    return sum;
  };
  std::vector<Var> order = core.reduced;
  std::ranges::stable_sort(order, std::greater{}, stride);
  return order;
}

/// A group whose vectors lie along a spatial axis, and so need no combining.
class TiledGroup {
 public:
  TiledGroup(Schedule& schedule, const Sizer& size, const Group& group, Tiles tiles)
      : schedule_(schedule),
        size_(size),
        group_(group),
        core_(group.core),
        tiles_(std::move(tiles)),
        reduced_(reduction_order(schedule.state(), size, core_)),
        blocked_(dequantizes_weights(schedule.state(), core_, vector_axis()) ? 0
                                                                             : reduced_.size() - 1),
        block_(tiles_.block ? tiles_.block : choose_block()),
        dot_(core_.is_reduction()
                 ? choose_dot_product(size, core_, vector_axis(), reduced_.back(), tiles_.lanes)
                 : std::nullopt) {}

  std::optional<TaskLoop> apply() {
    std::optional<TaskLoop> parallel = make_loops();
    if (tiles_.dequantizes_panels) {
      dequantize_at(schedule_, block_loop_.value_or(parallel.value().loop), core_, reduced_,
                    vector_axis(), tiles_.lanes);
    }
    return parallel;
  }

 private:
  std::optional<TaskLoop> make_loops() {
    const Stage& head = group_.head;
    const std::vector<std::string> packed = pack_operands();
    Loops axes = axis_loops(head, head.axes);
    const Loops tasks = tiles_.task.empty() ? Loops{}
                                            : split_axes(schedule_, axes, tiles_.task_order,
                                                         tiles_.task, Tail::Clamp);
    const Loops tiles =
        split_axes(schedule_, axes, tiles_.tile_order, tiles_.registers, Tail::Peel);
    // A blocked reduction keeps a whole task's sums in memory between its blocks.
    const bool per_task =
        group_.has_epilogue() && !tasks.empty() &&
        (block_ || schedule_.sample_flag(decision_of(head, "late_epilogue"), false));
    if (group_.has_epilogue() || !core_.is_reduction()) {
      finish(joined({tasks, tiles}), axes);
    } else {
      reduce(tasks, tiles, axes, packed);
    }
    std::optional<TaskLoop> parallel;
    if (!tasks.empty()) parallel = parallelise(schedule_, size_, head, tasks, tiles_.task);
    if (!per_task) specialize(tiles);
    if (!group_.has_epilogue()) return parallel;

    Loops core_axes = axis_loops(core_, core_.axes);
    schedule_.apply(
        ComputeAt{core_.tensor.name(), per_task ? parallel.value().loop : tiles.back()});
    const Loops core_tiles =
        per_task ? split_axes(schedule_, core_axes, tiles_.tile_order, tiles_.registers, Tail::Peel)
                 : Loops{};
    reduce({}, core_tiles, core_axes, packed);
    return parallel;
  }

  [[nodiscard]] const Var& vector_axis() const { return core_.axes[tiles_.vector_axis]; }
  [[nodiscard]] int64_t columns() const { return tiles_.registers[tiles_.vector_axis]; }

  /// How much of the blocked axis is summed at a time, if not all of it.
  std::optional<int64_t> choose_block() {
    if (tiles_.task.empty() || !is_contraction(core_, vector_axis())) return std::nullopt;
    const int64_t extent = size_.extent(reduced_[blocked_]);
    const double panel_bytes =
        size_.volume(reduced_) * static_cast<double>(columns() * size_of(core_.tensor.type()));
    if (panel_bytes <= static_cast<double>(size_.target().l1_bytes)) return std::nullopt;
    std::vector<int64_t> options{extent};
    int64_t preferred = extent;
    const double step_bytes = panel_bytes / static_cast<double>(extent);
    for (int64_t parts = 2; extent / parts >= 8; parts *= 2) {
      const int64_t block = round_up(ceil_div(extent, parts), 8);
      if (block == options.back() || step_bytes * static_cast<double>(4 * block) <
                                         static_cast<double>(size_.target().l1_bytes))
        continue;
      options.push_back(block);
      if (step_bytes * static_cast<double>(4 * preferred) >
          static_cast<double>(size_.target().l2_bytes))
        preferred = block;
    }
    const int64_t block =
        schedule_.sample_category(decision_of(group_.head, "block"), options, preferred);
    return block == extent ? std::nullopt : std::optional(block);
  }

  /// Panels of one register tile's columns, each laid out in the order in which it is read.
  [[nodiscard]] Layout panel_layout(const Load& load) const {
    const int64_t column = dimension_of(load, vector_axis()).value();
    const auto summed = dimension_of(load, reduced_.back());
    Layout layout;
    const bool is_shared = tiles_.shared_panel && schedule_.state().is_layout_free(load.tensor);
    const int64_t width = is_shared ? *tiles_.shared_panel : columns();
    if (block_ && summed && !is_shared && blocked_ + 1 == reduced_.size())
      layout = {{column, tiles_.task[tiles_.vector_axis]}, {*summed, *block_}};

    for (const size_t axis : tiles_.tile_order) {
      const auto dim = dimension_of(load, core_.axes[axis]);
      if (dim) layout.push_back({*dim, *dim == column ? width : 1});
    }
    for (const Var& axis : reduced_) {
      const auto dim = dimension_of(load, axis);
      if (dim) layout.push_back({*dim, dot_ && dim == summed ? dot_->terms : 1});
    }
    std::ranges::copy(dot_ ? dot_->layout(column, summed.value(), width) : Layout{{column, 1}},
                      std::back_inserter(layout));
    for (auto dim = static_cast<int64_t>(load.indices.size()); dim-- > 0;) {
      if (std::ranges::count(layout, dim, &PackedDim::dim) == 0)
        layout.insert(layout.begin(), {dim, 1});
    }
    // A task of one panel names the same block twice.
    if (const auto twin = std::ranges::find(layout, PackedDim{column, width});
        std::count(twin, layout.end(), *twin) > 1) {
      layout.erase(std::find(twin + 1, layout.end(), *twin));
    }
    return layout;
  }

  /// Rows that lie a large power of two apart crowd a cache's sets. A copy has them staggered.
  void copy_rows(const Load& load) {
    constexpr int64_t crowding_bytes = 1024;
    const Tensor& rows = load.tensor;
    if (rows.rank() < 2 || depends_on(load, vector_axis()) || tiles_.task.empty() ||
        schedule_.state().producer(rows) != nullptr || schedule_.state().is_layout_free(rows) ||
        size_of(rows.type(), size_(rows.strides()[rows.rank() - 2])) % crowding_bytes != 0 ||
        !schedule_.sample_flag(decision_of(group_.head, "copy_rows"), false))
      return;
    Layout as_it_is;
    while (as_it_is.size() < rows.rank()) as_it_is.push_back({std::ssize(as_it_is), 1});
    schedule_.apply(CacheRead{core_.tensor.name(), rows.name(), as_it_is});
  }

  /// Returns the constants that were rewritten.
  std::vector<std::string> pack_operands() {
    std::vector<std::string> rewritten;
    const std::vector<Load> loads = loads_in(core_.value);
    for (const Load& load : loads) {
      if (!is_packable(core_, load, vector_axis())) {
        if (loads.size() == 2) copy_rows(load);
        continue;
      }
      const std::string& name = load.tensor.name();
      const bool read_once = std::ranges::count(loads, load.tensor, &Load::tensor) == 1;
      if (schedule_.state().is_layout_free(load.tensor) && read_once) {
        rewritten.push_back(
            schedule_.apply(RewriteLayout{core_.tensor.name(), name, panel_layout(load)}));
        const Stage copy = schedule_.state().stage(rewritten.back()).stage;
        schedule_.apply(Parallel{
            schedule_.apply(Fuse{{loop_of(copy, copy.axes[0]), loop_of(copy, copy.axes[1])}})});
        continue;
      }
      // Packing a varying operand pays when it removes a gather, or when the copy is read often.
      const double reuse =
          size_.iterations(core_) / static_cast<double>(size_(element_count(load.tensor.shape())));
      const bool gathers = dot_ || size_.stride(load, vector_axis()) != 1;
      const bool is_large = size_.bytes(load.tensor) > static_cast<double>(size_.target().l1_bytes);
      if (read_once && reuse > 1 &&
          schedule_.sample_flag(decision_of(group_.head, "pack_" + name),
                                gathers || (is_large && reuse > 64))) {
        schedule_.apply(CacheRead{core_.tensor.name(), name, panel_layout(load)});
      }
    }
    return rewritten;
  }

  /// Puts the loops of one register tile, `axes`, inside `outer`.
  void finish(const Loops& outer, const Loops& axes, const Loops& terms = {}) {
    const auto [vectors, lanes] = schedule_.apply(Split{axes[tiles_.vector_axis], tiles_.lanes});
    Loops unrolled = axes;
    std::erase(unrolled, axes[tiles_.vector_axis]);
    unrolled.push_back(vectors);
    schedule_.apply(Reorder{joined({outer, unrolled, terms, {lanes}})});
    for (const LoopRef& loop : unrolled) schedule_.apply(Unroll{loop});
    schedule_.apply(Vectorize{lanes});
    for (const LoopRef& loop : terms) {
      if (schedule_.state().stage(core_.tensor.name()).reads(dot_->columns)) {
        schedule_.apply(Unroll{loop});  // It was not worth packing.
      } else {
        schedule_.apply(Tensorize{loop, dot_->row->name});
      }
    }
  }

  void reduce(const Loops& tasks, const Loops& tiles, const Loops& axes,
              const std::vector<std::string>& packed) {
    Loops steps = axis_loops(core_, reduced_);
    Shape extents = extents_of(reduced_);
    Loops blocks;
    if (block_) {
      const auto [outer, inner] = schedule_.apply(Split{steps[blocked_], *block_});
      blocks = {outer};
      steps[blocked_] = inner;
      Expr& extent = extents[blocked_];
      if (size_(extent) % *block_ == 0 && extent.as_int()) extent = *block_;
      block_loop_ = outer;
    }
    Loops terms;
    if (dot_) {
      // A single last term, once peeled, would be no loop for the instruction to take.
      const int64_t count = extents.back().as_int().value_or(0);
      const bool has_odd_term = count > 1 && count <= widest_window && count % dot_->terms == 1;
      const auto [groups, inner] = schedule_.apply(
          Split{steps.back(), dot_->terms, has_odd_term ? Tail::Clamp : Tail::Peel});
      steps.back() = groups;
      terms = {inner};
      extents.back() = ceil_div(extents.back(), dot_->terms);
    }
    const size_t serial = unroll_reduction(steps, extents);
    finish(joined({tasks, blocks, tiles, steps}), axes, terms);
    if (!tiles.empty()) schedule_.apply(CacheWrite{steps.front()});
    if (serial > 0 && !tiles_.dequantizes_panels) prefetch(steps[serial - 1], packed);
  }

  /// Unrolls from the innermost of `steps`. Returns how many stay serial.
  size_t unroll_reduction(Loops& steps, const Shape& extents) {
    constexpr int64_t most_operations = 200;  // bounds the code, and the time to compile it
    const int64_t accumulators = product_of(tiles_.registers) / tiles_.lanes;
    const int64_t last = extents.back().as_int().value_or(-1);
    const bool is_window = 0 < last && last <= widest_window;
    std::vector<int64_t> options{1};
    if (is_window) {
      for (size_t i = extents.size(); i-- > 0 && extents[i].as_int() > 1;)
        options.push_back(options.back() * size_(extents[i]));
    } else {
      while (options.back() < 4 && last % (options.back() * 2) == 0)
        options.push_back(options.back() * 2);
    }
    std::erase_if(options, [&](int64_t count) {
      return count > 1 && count * accumulators > most_operations;
    });
    // A product is busy enough with one line of its window. Other windows are all overhead.
    const size_t lines = is_contraction(core_, vector_axis()) ? 1 : options.size();
    const int64_t preferred = is_window ? options[std::min(lines, options.size() - 1)]
                                        : options[std::min<size_t>(1, options.size() - 1)];
    const int64_t copies =
        schedule_.sample_category(decision_of(group_.head, "unroll"), options, preferred);

    size_t serial = steps.size();
    if (is_window) {
      for (int64_t made = 1; made < copies; made *= size_(extents[serial]))
        schedule_.apply(Unroll{steps[--serial]});
    } else if (copies > 1) {
      const auto [outer, inner] = schedule_.apply(Split{steps.back(), copies});
      schedule_.apply(Unroll{inner});
      steps.back() = outer;
      steps.push_back(inner);
    }
    return serial;
  }

  /// Panels are read from start to end, and large ones come from far away.
  void prefetch(const LoopRef& loop, std::vector<std::string> packed) {
    const auto bytes = [&](const std::string& name) {
      return size_.bytes(schedule_.state().stage(name).stage.tensor);
    };
    std::erase_if(packed, [&](const std::string& name) {
      return bytes(name) <= static_cast<double>(size_.target().l1_bytes);
    });
    if (packed.empty()) return;
    const double largest = bytes(std::ranges::max(packed, {}, bytes));
    // A scan finds its weights where the last step left them, in the caches of all the threads.
    const double room = core_.scan_axis ? size_.target().threads : 0.25;
    const bool is_far = largest > room * static_cast<double>(size_.target().l2_bytes);
    if (!schedule_.sample_flag(decision_of(group_.head, "prefetch"), is_far)) return;
    for (const std::string& name : packed) schedule_.apply(PrefetchNext{loop, name});
  }

  /// Where padding is read in place, most of `tiles` need no guard.
  void specialize(const Loops& tiles) {
    constexpr int64_t enough_for_an_interior = 4;
    if (!core_.is_reduction() || !has_guards(core_.value)) return;
    constexpr int64_t nowhere = -1;
    std::vector<int64_t> places{nowhere};
    int64_t preferred = nowhere;
    for (int64_t place = 0; place < std::ssize(tiles); ++place) {
      const size_t axis = tiles_.tile_order[place];
      if (axis == tiles_.vector_axis) continue;
      places.push_back(place);
      if (size_.extent(core_.axes[axis]) >= enough_for_an_interior * tiles_.registers[axis])
        preferred = place;
    }
    const int64_t place =
        schedule_.sample_category(decision_of(group_.head, "specialize"), places, preferred);
    if (place != nowhere) schedule_.apply(Specialize{tiles[place]});
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Group& group_;
  const Stage& core_;
  Tiles tiles_;
  std::vector<Var> reduced_;
  /// Which of those is cut into blocks. Quantised weights keep the terms of one scale together.
  size_t blocked_;
  std::optional<int64_t> block_;
  std::optional<DotProduct> dot_;
  std::optional<LoopRef> block_loop_;
};

}  // namespace

std::optional<TaskLoop> schedule_group(Schedule& schedule, const Sizer& size, const Group& group,
                                       bool tasks) {
  const auto axis = choose_vector_axis(schedule, size, group);
  if (!axis) return std::nullopt;
  if (axis->reduces) return schedule_along_reduction(schedule, size, group, axis->position, tasks);
  return schedule_tiles(schedule, size, group,
                        choose_tiles(schedule, size, group, axis->position, tasks));
}

std::optional<TaskLoop> schedule_tiles(Schedule& schedule, const Sizer& size, const Group& group,
                                       Tiles tiles) {
  return TiledGroup(schedule, size, group, std::move(tiles)).apply();
}

}  // namespace hone
