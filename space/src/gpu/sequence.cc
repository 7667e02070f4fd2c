#include <algorithm>

#include "rules.h"
#include "sequences.h"

namespace hone {

void schedule_sequence_on_gpu(Schedule& schedule, const Sizer& size, const Stage& stage) {
  constexpr int64_t usual_threads = 128;
  const auto [independent, steps, within, terms] = SequenceLoops(schedule.state(), stage);
  schedule.apply(Reorder{joined({independent, steps, within, terms})});
  const int64_t threads = sample_threads(schedule, size, stage, usual_threads);
  const std::vector<Stage> members = scans_within(schedule.state(), stage);
  if (!independent.empty()) {
    if (members.empty()) {
      one_thread_each(schedule, independent, threads);
      return;
    }
    schedule.apply(BindBlocks{fused(schedule, independent)});
  }
  // A lone thread shares nothing, and keeps each step in its registers.
  if (threads == 1) return;
  // PoCL 3.1 miscompiles the barriers of a step that reduces its new state to a further result.
  const auto is_reduced_result = [&](const Stage& member) {
    return member.is_reduction() &&
           std::ranges::count(schedule.workload().results(), member.tensor) > 0;
  };
  if (size.target().device == DeviceKind::OpenCl && std::ranges::any_of(members, is_reduced_result))
    return;
  if (!within.empty()) take_turns(schedule, within, threads);
  for (const Stage& member : members) {
    if (!member.axes.empty()) take_turns(schedule, axis_loops(member, member.axes), threads);
  }
}

}  // namespace hone
