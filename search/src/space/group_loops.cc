// A group's loops, from the outermost:
//   parallel tasks
//     blocks of the reduction, if its operands would not stay in the first-level cache
//       register tiles
//         the reduction
//           unrolled rows, unrolled vectors, lanes
#include "group_loops.h"

#include <algorithm>
#include <numeric>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "tiles.h"

namespace hone {
namespace {

using Loops = std::vector<LoopRef>;

Loops joined(std::initializer_list<Loops> parts) {
  Loops all;
  for (const Loops& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Loops axis_loops(const Stage& stage, const std::vector<Var>& axes) {
  Loops loops;
  for (const Var& axis : axes) loops.push_back(loop_of(stage, axis));
  return loops;
}

/// Splits each loop of `axes` in `order`, leaves the inner halves there, and returns the outer
/// ones.
Loops split_axes(Schedule& schedule, Loops& axes, const std::vector<size_t>& order,
                 const std::vector<int64_t>& factors, Tail tail) {
  Loops outer;
  for (const size_t axis : order) {
    const auto halves = schedule.apply(Split{axes[axis], factors[axis], tail});
    outer.push_back(halves.first);
    axes[axis] = halves.second;
  }
  return outer;
}

TaskLoop parallelise(Schedule& schedule, const Sizer& size, const Stage& head, const Loops& loops,
                     const std::vector<int64_t>& task) {
  TaskLoop result{loops.size() == 1 ? loops[0] : schedule.apply(Fuse{loops})};
  schedule.apply(Parallel{result.loop});
  for (size_t axis = 0; axis < task.size(); ++axis) {
    result.counts.push_back(ceil_div(size.extent(head.axes[axis]), task[axis]));
  }
  return result;
}

/// The reduced axes by falling stride in the operands that cannot be rearranged.
std::vector<Var> reduction_order(const Draft& draft, const Sizer& size, const Stage& core) {
  const auto stride = [&](const Var& axis) {
    int64_t sum = 0;
    for (const Load& load : loads_in(core.value)) {
      if (!draft.is_layout_free(load.tensor)) sum += std::abs(size.stride(load, axis).value_or(0));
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
  TiledGroup(Schedule& schedule, const Sizer& size, const Group& group, size_t vector_axis,
             bool tasks)
      : schedule_(schedule),
        size_(size),
        group_(group),
        core_(group.core),
        tiles_(choose_tiles(schedule, size, group, vector_axis, tasks)),
        reduced_(reduction_order(schedule.draft(), size, core_)),
        block_(choose_block()),
        dots_(has_dot_products()) {}

  std::optional<TaskLoop> apply() {
    const Stage& head = group_.head;
    const std::vector<std::string> packed = pack_operands();
    Loops axes = axis_loops(head, head.axes);
    const Loops tasks = tiles_.task.empty() ? Loops{}
                                            : split_axes(schedule_, axes, tiles_.task_order,
                                                         tiles_.task, Tail::Clamp);
    const Loops tiles =
        split_axes(schedule_, axes, tiles_.tile_order, tiles_.registers, Tail::Peel);
    if (group_.has_epilogue() || !core_.is_reduction()) {
      finish(joined({tasks, tiles}), axes);
    } else {
      reduce(tasks, tiles, axes, packed);
    }
    std::optional<TaskLoop> parallel;
    if (!tasks.empty()) parallel = parallelise(schedule_, size_, head, tasks, tiles_.task);
    if (!group_.has_epilogue()) return parallel;

    // A blocked reduction keeps a whole task's sums in memory between its blocks.
    Loops core_axes = axis_loops(core_, core_.axes);
    const bool per_task = block_ && parallel;
    schedule_.apply(ComputeAt{core_.tensor.name(), per_task ? parallel->loop : tiles.back()});
    const Loops core_tiles =
        per_task ? split_axes(schedule_, core_axes, tiles_.tile_order, tiles_.registers, Tail::Peel)
                 : Loops{};
    reduce({}, core_tiles, core_axes, packed);
    return parallel;
  }

 private:
  [[nodiscard]] const Var& vector_axis() const { return core_.axes[tiles_.vector_axis]; }
  [[nodiscard]] int64_t columns() const { return tiles_.registers[tiles_.vector_axis]; }
  [[nodiscard]] std::string decision(const std::string& what) const {
    return group_.head.tensor.name() + "." + what;
  }

  /// Whether bytes are multiplied: one operand contiguous along the sum, and one that can be
  /// packed.
  [[nodiscard]] bool has_dot_products() const {
    auto factors = byte_factors(core_.value);
    if (!factors || core_.reducer != Reducer::Sum || !core_.is_reduction()) return false;
    auto& [row, columns] = *factors;
    if (depends_on(row, vector_axis())) std::swap(row, columns);
    return !depends_on(row, vector_axis()) && size_.stride(row, reduced_.back()) == 1 &&
           row.tensor != columns.tensor && is_packable(core_, columns, vector_axis()) &&
           dimension_of(columns, reduced_.back());
  }

  /// How much of the innermost reduced axis is summed at a time, if not all of it.
  std::optional<int64_t> choose_block() {
    if (tiles_.task.empty() || !is_contraction(core_, vector_axis())) return std::nullopt;
    const int64_t extent = size_.extent(reduced_.back());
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
    const int64_t block = schedule_.sample_category(decision("block"), options, preferred);
    return block == extent ? std::nullopt : std::optional(block);
  }

  /// Panels of one register tile's columns, each laid out in the order in which it is read.
  [[nodiscard]] Layout panel_layout(const Load& load) const {
    const int64_t column = dimension_of(load, vector_axis()).value();
    Layout layout{{column, columns()}};
    for (const Var& axis : reduced_) {
      const auto dim = dimension_of(load, axis);
      if (!dim) continue;
      layout.push_back({*dim, dots_ && axis == reduced_.back() ? dot_product_terms : 1});
      if (block_ && axis == reduced_.back()) layout.insert(layout.begin() + 1, {*dim, *block_});
    }
    layout.push_back({column, 1});
    if (dots_) layout.push_back({dimension_of(load, reduced_.back()).value(), 1});
    for (auto dim = static_cast<int64_t>(load.indices.size()); dim-- > 0;) {
      if (std::ranges::count(layout, dim, &PackedDim::dim) == 0)
        layout.insert(layout.begin(), {dim, 1});
    }
    return layout;
  }

  /// Returns the constants that were rewritten.
  std::vector<std::string> pack_operands() {
    std::vector<std::string> rewritten;
    const std::vector<Load> loads = loads_in(core_.value);
    for (const Load& load : loads) {
      if (!is_packable(core_, load, vector_axis())) continue;
      const std::string& name = load.tensor.name();
      const bool read_once = std::ranges::count(loads, load.tensor, &Load::tensor) == 1;
      if (schedule_.draft().is_layout_free(load.tensor) && read_once) {
        rewritten.push_back(
            schedule_.apply(RewriteLayout{core_.tensor.name(), name, panel_layout(load)}));
        continue;
      }
      // Packing a varying operand pays when it removes a gather, or when the copy is read often.
      const double reuse =
          size_.iterations(core_) / static_cast<double>(size_(element_count(load.tensor.shape())));
      const bool gathers = dots_ || size_.stride(load, vector_axis()) != 1;
      const bool is_large = size_.bytes(load.tensor) > static_cast<double>(size_.target().l1_bytes);
      if (read_once && reuse > 1 &&
          schedule_.sample_flag(decision("pack_" + name), gathers || (is_large && reuse > 64))) {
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
    for (const LoopRef& loop : terms) schedule_.apply(Tensorize{loop});
  }

  void reduce(const Loops& tasks, const Loops& tiles, const Loops& axes,
              const std::vector<std::string>& packed) {
    Loops steps = axis_loops(core_, reduced_);
    Shape extents = extents_of(reduced_);
    Loops blocks;
    if (block_) {
      const auto [outer, inner] = schedule_.apply(Split{steps.back(), *block_});
      blocks = {outer};
      steps.back() = inner;
      if (size_(extents.back()) % *block_ == 0 && extents.back().as_int()) extents.back() = *block_;
    }
    Loops terms;
    if (dots_) {
      const auto [groups, inner] =
          schedule_.apply(Split{steps.back(), dot_product_terms, Tail::Peel});
      steps.back() = groups;
      terms = {inner};
      extents.back() = ceil_div(extents.back(), dot_product_terms);
    }
    const auto [serial, copies] = unroll_reduction(steps, extents);
    finish(joined({tasks, blocks, tiles, steps}), axes, terms);
    if (!tiles.empty()) schedule_.apply(CacheWrite{steps.front()});
    if (serial > 0) prefetch(steps[serial - 1], copies * (dots_ ? dot_product_terms : 1), packed);
  }

  /// Unrolls from the innermost of `steps`. Returns how many stay serial, and the copies made.
  std::pair<size_t, int64_t> unroll_reduction(Loops& steps, const Shape& extents) {
    constexpr int64_t most_operations = 200;  // bounds the code, and the time to compile it
    constexpr int64_t window = 7;
    const int64_t accumulators = std::accumulate(tiles_.registers.begin(), tiles_.registers.end(),
                                                 int64_t{1}, std::multiplies{}) /
                                 tiles_.lanes;
    const int64_t last = extents.back().as_int().value_or(-1);
    const bool is_window = 0 < last && last <= window;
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
    const int64_t preferred = is_window ? options[std::min(lines, options.size() - 1)] : 1;
    const int64_t copies = schedule_.sample_category(decision("unroll"), options, preferred);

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
    return {serial, copies};
  }

  /// Panels are read from start to end, and large ones come from far away.
  void prefetch(const LoopRef& loop, int64_t copies, const std::vector<std::string>& packed) {
    for (const std::string& name : packed) {
      const Tensor tensor = schedule_.draft().stage(name).stage.tensor;
      const int64_t lines = ceil_div(copies * columns() * size_of(tensor.type()), cache_line_bytes);
      if (size_.bytes(tensor) <= static_cast<double>(size_.target().l1_bytes) || lines > 32)
        continue;
      const int64_t bytes =
          schedule_.sample_category(decision("prefetch_" + name), {0, 1024, 4096, 16384}, 0);
      if (bytes > 0)
        schedule_.apply(PrefetchAhead{loop, name, bytes / size_of(tensor.type()), lines});
    }
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Group& group_;
  const Stage& core_;
  Tiles tiles_;
  std::vector<Var> reduced_;
  std::optional<int64_t> block_;
  bool dots_;
};

/// A group whose vectors lie along a reduced axis: each element sums lanes, then combines them.
std::optional<TaskLoop> schedule_along_reduction(Schedule& schedule, const Sizer& size,
                                                 const Group& group, size_t position, bool tasks) {
  const auto& [head, core] = group;
  const Var& axis = core.reduced[position];
  const int64_t lanes = size.lanes(core, axis);
  std::vector<int64_t> widths{lanes};
  int64_t preferred = lanes;
  while (widths.back() < 4 * lanes && 2 * widths.back() <= size.extent(axis)) {
    widths.push_back(2 * widths.back());
    if (size.extent(axis) % widths.back() == 0 || size.extent(axis) > 8 * widths.back())
      preferred = widths.back();
  }
  const int64_t width = schedule.sample_category(head.tensor.name() + ".width", widths, preferred);
  const std::string name = schedule.apply(FactorReduction{loop_of(core, axis), width});
  const Stage partial = schedule.draft().stage(name).stage;
  const Stage total = schedule.draft().stage(core.tensor.name()).stage;
  const LoopRef partial_lanes = loop_of(partial, partial.axes.back());
  schedule.apply(Reorder{joined({axis_loops(partial, partial.reduced), {partial_lanes}})});
  schedule.apply(Vectorize{partial_lanes});
  schedule.apply(Vectorize{loop_of(total, total.reduced[0])});
  if (head.axes.empty()) return std::nullopt;

  Loops axes = axis_loops(head, head.axes);
  std::optional<TaskLoop> parallel;
  if (tasks) {
    const std::vector<int64_t> task = choose_row_tasks(schedule, size, group);
    std::vector<size_t> order(axes.size());
    std::iota(order.begin(), order.end(), 0);
    const Loops outer = split_axes(schedule, axes, order, task, Tail::Clamp);
    schedule.apply(Reorder{joined({outer, axes})});
    parallel = parallelise(schedule, size, head, outer, task);
  }
  if (group.has_epilogue()) schedule.apply(ComputeAt{core.tensor.name(), axes.back()});
  schedule.apply(ComputeAt{name, axes.back()});
  return parallel;
}

}  // namespace

std::optional<TaskLoop> schedule_group(Schedule& schedule, const Sizer& size, const Group& group,
                                       bool tasks) {
  const auto axis = choose_vector_axis(schedule, size, group);
  if (!axis) return std::nullopt;
  if (axis->reduces) return schedule_along_reduction(schedule, size, group, axis->position, tasks);
  return TiledGroup(schedule, size, group, axis->position, tasks).apply();
}

}  // namespace hone
