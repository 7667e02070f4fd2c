#include "ownership.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The iteration, of `count`, in which a loop reaches an element.
struct Iteration {
  Expr value = 0;
  int64_t count = 1;

  /// As if the two loops were fused.
  void append(const Iteration& inner) {
    value = value * inner.count + inner.value;
    count *= inner.count;
  }
};

}  // namespace

std::optional<IndexMap> ownership(const Cursor& at, const Tensor& part) {
  const StageSchedule& schedule = at.schedule();
  const auto is_threads = [&](LoopId id) { return schedule.loops[id].kind == LoopKind::GpuThread; };
  const auto is_number = [](const Expr& extent) { return extent.as_int() > 0; };
  if (std::ranges::none_of(schedule.order,
                           [&](LoopId id) { return is_threads(id) && !at.value(id); }) ||
      !std::ranges::all_of(part.shape(), is_number)) {
    return std::nullopt;
  }

  // A loop that reduces, or has been entered, keeps its one iteration.
  const std::vector<Var> axes = make_axes("i", part.shape());
  std::vector<Iteration> iterations(schedule.loops.size());
  for (size_t dim = 0; dim < axes.size(); ++dim)
    iterations[dim] = {axes[dim], *part.dim(dim).as_int()};
  for (LoopId id = 0; id < schedule.loops.size(); ++id) {
    const Loop& loop = schedule.loops[id];
    for (const LoopId fused : loop.parts) iterations[id].append(iterations[fused]);
    if (at.value(id)) iterations[id] = {};
    if (!loop.halves) continue;
    const auto [value, count] = iterations[id];
    const auto [outer, inner, factor, tail] = *loop.halves;
    if (at.value(outer)) {
      iterations[inner] = iterations[id];  // `part` is just this tile
    } else {
      iterations[outer] = {value / factor, ceil_div(count, factor)};
      iterations[inner] = {value % factor, std::min(count, factor)};
    }
  }

  Iteration slot;
  Iteration owner;
  for (const LoopId id : schedule.order) (is_threads(id) ? owner : slot).append(iterations[id]);
  return IndexMap{axes, simplify(slot.value), slot.count, simplify(owner.value)};
}

}  // namespace hone
