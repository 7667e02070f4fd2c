#include <algorithm>

#include "gpu/rules.h"
#include "hone/ir/simplify.h"
#include "loops.h"

namespace hone {
namespace {

constexpr int64_t element_threads = 128;

/// How many neighbours along the last axis one thread takes.
int64_t choose_lanes(Schedule& schedule, const Sizer& size, const Group& group) {
  constexpr double threads_to_fill_a_processor = 512;
  const Stage& head = group.head;
  std::vector<int64_t> options = powers_of_two(
      1, std::min<int64_t>(8, widest_access_bytes / size_of(field_types(head.tensor).front())));
  std::erase_if(options,
                [&](int64_t lanes) { return simplify(head.axes.back().extent() % lanes) != 0; });
  const double spare =
      size.volume(head.axes) / (threads_to_fill_a_processor * size.target().gpu.processors);
  const bool pays = runs_along(size, group.core.value, group.core.axes.back());
  return sample_near(schedule, decision_of(head, "lanes"), options,
                     pays ? static_cast<int64_t>(std::min(spare, 8.0)) : 1);
}

}  // namespace

void schedule_plainly(Schedule& schedule, const Sizer& size, const Stage& stage) {
  if (!stage.axes.empty())
    one_thread_each(schedule, axis_loops(stage, stage.axes),
                    block_sizes(size, element_threads).back());
}

void schedule_elements(Schedule& schedule, const Sizer& size, const Group& group) {
  constexpr double short_reduction = 32;
  const auto& [head, core] = group;
  const int64_t lanes = choose_lanes(schedule, size, group);
  Loops axes = axis_loops(head, head.axes);
  LoopRef lane;
  if (lanes > 1) std::tie(axes.back(), lane) = schedule.apply(Split{axes.back(), lanes});
  const LoopRef thread =
      one_thread_each(schedule, axes, sample_threads(schedule, size, head, element_threads));

  if (core.is_reduction()) {
    const Loops terms = axis_loops(core, core.reduced);
    if (group.has_epilogue()) {
      schedule.apply(ComputeAt{core.tensor.name(), thread});
      schedule.apply(StoreIn{core.tensor.name(), MemoryScope::Registers});
    }
    if (lanes > 1) {
      const LoopRef own_lane = group.has_epilogue() ? loop_of(core, core.axes.back()) : lane;
      schedule.apply(Reorder{joined({terms, {own_lane}})});
      if (group.has_epilogue()) schedule.apply(Vectorize{own_lane});
      if (!group.has_epilogue()) schedule.apply(CacheWrite{terms[0]});
    }
    const bool is_short = element_count(extents_of(core.reduced)).as_int() &&
                          size.volume(core.reduced) <= short_reduction;
    if (is_short && schedule.sample_flag(decision_of(core, "unroll"), true)) {
      for (const LoopRef& loop : terms) schedule.apply(Unroll{loop});
    }
  }
  if (lanes > 1) schedule.apply(Vectorize{lane});
}

}  // namespace hone
