// A group's loops, from the outermost:
//   parallel tasks
//     results, one or a few at a time
//       the reduction
//         unrolled results, lanes
//       combine the lanes of each result, and finish it
#include "along_reduction.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/product.h"
#include "tiles.h"

namespace hone {
namespace {

/// A large, varying factor that only a few rows of a product share, as queries do their keys.
std::optional<Load> streamed_factor(const ScheduleState& state, const Sizer& size,
                                    const Stage& core) {
  if (!as_product(core) || core.reduced.size() != 1 || core.scan_axis) return std::nullopt;
  for (const Load& load : loads_in(core.value)) {
    std::vector<Var> sharing = core.axes;
    std::erase_if(sharing, [&](const Var& axis) { return depends_on(load, axis); });
    if (state.producer(load.tensor) == nullptr && !state.is_layout_free(load.tensor) &&
        !sharing.empty() && size.volume(sharing) <= most_sharing_rows &&
        size.bytes(load.tensor) > static_cast<double>(size.target().l1_bytes))
      return load;
  }
  return std::nullopt;
}

/// How many results of a product, along the axis at `position`, share what they load.
int64_t choose_results_together(Schedule& schedule, const Sizer& size, const Group& group,
                                size_t position) {
  const std::optional<Product> product = as_product(group.core);
  const auto is_own = [&](const std::vector<size_t>& axes) {
    return std::ranges::count(axes, position) > 0;
  };
  if (!product || group.core.scan_axis || std::ranges::none_of(product->own_axes, is_own)) return 1;
  std::vector<int64_t> counts{1, 2, 4, 8};
  std::erase_if(counts,
                [&](int64_t count) { return count > size.extent(group.core.axes[position]); });
  return schedule.sample_category(decision_of(group.head, "together"), counts, 1);
}

}  // namespace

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
  const int64_t width = schedule.sample_category(decision_of(head, "width"), widths, preferred);
  const std::string name = schedule.apply(FactorReduction{loop_of(core, axis), width});
  const Stage partial = schedule.state().stage(name).stage;
  const Stage total = schedule.state().stage(core.tensor.name()).stage;
  const LoopRef partial_lanes = loop_of(partial, partial.axes.back());
  schedule.apply(Reorder{joined({axis_loops(partial, partial.reduced), {partial_lanes}})});
  schedule.apply(Vectorize{partial_lanes});
  if (!total.combiner) schedule.apply(Vectorize{loop_of(total, total.reduced[0])});
  if (head.axes.empty()) return std::nullopt;

  // The rows that share a streamed factor go innermost, so that it is read once.
  const std::optional<Load> streamed = streamed_factor(schedule.state(), size, core);
  std::vector<size_t> order = order_with(head.axes.size(), 0, 0);
  std::ranges::stable_partition(
      order, [&](size_t i) { return !streamed || depends_on(*streamed, core.axes[i]); });

  Loops axes = axis_loops(head, head.axes);
  const std::vector<int64_t> task =
      tasks ? choose_row_tasks(schedule, size, group, order) : std::vector<int64_t>{};
  const Loops outer = tasks ? split_axes(schedule, axes, order, task, Tail::Clamp) : Loops{};
  Loops inner;
  for (const size_t i : order) inner.push_back(axes[i]);
  if (tasks || streamed) schedule.apply(Reorder{joined({outer, inner})});
  std::optional<TaskLoop> parallel;
  if (tasks) parallel = parallelise(schedule, size, head, outer, task);
  const int64_t together = choose_results_together(schedule, size, group, order.back());
  if (together > 1) {
    const auto [tiles, within] = schedule.apply(Split{inner.back(), together, Tail::Peel});
    inner.back() = tiles;
    const LoopRef sums = loop_of(partial, partial.axes[order.back()]);
    schedule.apply(Reorder{joined({axis_loops(partial, partial.reduced), {sums}})});
    schedule.apply(Unroll{sums});
    schedule.apply(Unroll{within});
    if (group.has_epilogue()) schedule.apply(Unroll{loop_of(total, total.axes[order.back()])});
  }
  if (group.has_epilogue()) schedule.apply(ComputeAt{core.tensor.name(), inner.back()});
  schedule.apply(ComputeAt{name, inner.back()});
  if (streamed && axis.extent().as_int() && size.extent(axis) <= 4 * width) {
    const int64_t row = size.extent(axis);
    schedule.apply(PrefetchAhead{
        loop_of(partial, partial.axes.front()), streamed->tensor.name(), rows_ahead * row,
        ceil_div(size_of(streamed->tensor.type(), row), cache_line_bytes)});
  }
  return parallel;
}

}  // namespace hone
