#include "loops.h"

#include <numeric>

#include "hone/core/arithmetic.h"

namespace hone {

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

LoopRef fused(Schedule& schedule, const Loops& loops) {
  return loops.size() == 1 ? loops[0] : schedule.apply(Fuse{loops});
}

TaskLoop parallelise(Schedule& schedule, const Sizer& size, const Stage& head, const Loops& loops,
                     const std::vector<int64_t>& task) {
  TaskLoop result{fused(schedule, loops), {}, task};
  if (size.target().is_gpu()) {
    schedule.apply(BindBlocks{result.loop});
  } else {
    schedule.apply(Parallel{result.loop});
  }
  for (size_t axis = 0; axis < task.size(); ++axis) {
    result.counts.push_back(task[axis] == 0 ? 1
                                            : ceil_div(size.extent(head.axes[axis]), task[axis]));
  }
  return result;
}

std::vector<size_t> order_with(size_t rank, size_t axis, size_t place) {
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, axis);
  order.insert(order.begin() + static_cast<ptrdiff_t>(place), axis);
  return order;
}

}  // namespace hone
