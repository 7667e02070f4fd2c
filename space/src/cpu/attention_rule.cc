// The keys and the values are packed once. Then a task takes some queries of one head:
//   parallel tasks
//     for each block of keys
//       the scores, their maxima and powers, and the second product, by the ordinary rules
//       add the block to the running tuples
//     divide and store
#include "attention_rule.h"

#include <algorithm>

#include "hone/core/arithmetic.h"

namespace hone {
namespace {

int64_t choose_queries(Schedule& schedule, const Sizer& size, const Stage& head, size_t axis) {
  // The usual register tiles are 3, 4 or 6 rows high.
  constexpr int64_t unit = 12;
  constexpr int64_t usual_units = 8;
  const int64_t units = ceil_div(size.extent(head.axes[axis]), unit);
  return unit * schedule.sample_tile(decision_of(head, "queries"), std::min(units, 4 * usual_units),
                                     usual_units);
}

/// Puts `axes` inside `outer`, with vectors along the last.
void arrange(Schedule& schedule, const Sizer& size, const Stage& stage, const Loops& outer,
             Loops axes) {
  if (axes.empty()) return;
  const auto [vectors, lanes] =
      schedule.apply(Split{axes.back(), size.lanes(stage, stage.axes.back()), Tail::Peel});
  axes.back() = vectors;
  schedule.apply(Reorder{joined({outer, axes, {lanes}})});
  schedule.apply(Vectorize{lanes});
}

}  // namespace

TaskLoop schedule_online_softmax(Schedule& schedule, const Sizer& size, const Group& group,
                                 const OnlineSoftmaxStages& stages) {
  const auto& [head, running] = group;
  const AttentionAxes roles(schedule.state(), stages);
  const std::vector<int64_t> shape =
      roles.task(roles.query ? choose_queries(schedule, size, head, *roles.query) : 1);
  std::vector<size_t> cut;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 && axis != roles.query) cut.push_back(axis);
  }
  // Tasks that follow one another read the same keys.
  if (roles.query) cut.push_back(*roles.query);

  Loops axes = axis_loops(head, head.axes);
  const Loops tasks = split_axes(schedule, axes, cut, shape, Tail::Clamp);
  const Loops steps = axis_loops(running, running.reduced);
  arrange(schedule, size, head, joined({tasks, group.has_epilogue() ? Loops{} : steps}), axes);
  TaskLoop site{.counts = std::vector<int64_t>(shape.size(), 1), .shape = shape};
  if (!tasks.empty()) site = parallelise(schedule, size, head, tasks, shape);
  if (group.has_epilogue()) {
    if (!tasks.empty()) schedule.apply(ComputeAt{stages.running, site.loop});
    arrange(schedule, size, running, steps, axis_loops(running, running.axes));
  }
  site.loop = steps.front();
  return site;
}

void skip_unpacked_blocks(Schedule& schedule, const Group& group,
                          const std::vector<OnlineSoftmaxStages>& rewritten) {
  if (group.core.is_reduction()) return;
  for (const Tensor& input : group.head.inputs()) {
    const auto is_blocked = [&](const OnlineSoftmaxStages& stages) {
      return input.name() == stages.keys || input.name() == stages.values;
    };
    if (std::ranges::any_of(rewritten, is_blocked)) schedule.apply(Inline{input.name()});
  }
}

}  // namespace hone
