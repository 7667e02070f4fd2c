#pragma once
// Steps on lists of loops, which the rules share.
#include <vector>

#include "analysis.h"

namespace hone {

using Loops = std::vector<LoopRef>;

/// The parallel loop of a group, at which the stages that it reads may be computed.
struct TaskLoop {
  LoopRef loop;
  /// Along each axis of the group, how many tasks there are.
  std::vector<int64_t> counts;
  /// Along each, the extent of one; 0 if it is the whole.
  std::vector<int64_t> shape;
};

Loops joined(std::initializer_list<Loops> parts);
Loops axis_loops(const Stage& stage, const std::vector<Var>& axes);

/// The natural order of `rank` axes, with `axis` moved to `place`.
std::vector<size_t> order_with(size_t rank, size_t axis, size_t place);

/// Splits each loop of `axes` in `order`, leaves the inner halves there, and returns the outer
/// ones.
Loops split_axes(Schedule& schedule, Loops& axes, const std::vector<size_t>& order,
                 const std::vector<int64_t>& factors, Tail tail);

LoopRef fused(Schedule& schedule, const Loops& loops);

/// Makes one loop over threads, or a GPU's blocks, of `loops`, which cut `head` into pieces of the
/// shape `task`.
TaskLoop parallelise(Schedule& schedule, const Sizer& size, const Stage& head, const Loops& loops,
                     const std::vector<int64_t>& task);

}  // namespace hone
