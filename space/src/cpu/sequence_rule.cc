#include "sequence_rule.h"

#include <algorithm>
#include <utility>

#include "hone/cost_model/estimates.h"

namespace hone {

void schedule_sequence(Schedule& schedule, const Sizer& size, const Stage& stage) {
  auto [independent, steps, within, terms] = SequenceLoops(schedule.state(), stage);
  // Other scans have parallel loops of their own, inside the steps.
  if (!scans_within(schedule.state(), stage).empty())
    within = joined({std::exchange(independent, {}), within});
  Loops innermost;
  const auto take_part = [&](Loops& loops, int64_t factor) {
    std::tie(loops.back(), innermost.emplace_back()) =
        schedule.apply(Split{loops.back(), factor, Tail::Peel});
  };
  const auto ends_in_last_axis = [&](const Loops& loops) {
    return !loops.empty() && loops.back() == loop_of(stage, stage.axes.back());
  };
  const bool has_lanes = ends_in_last_axis(independent) || ends_in_last_axis(within);
  if (has_lanes) {
    const int64_t vectors = schedule.sample_category(decision_of(stage, "vectors"), {1, 2, 4}, 4);
    take_part(ends_in_last_axis(within) ? within : independent,
              vectors * size.lanes(stage, stage.axes.back()));
  } else if (stage.scan_axis && !independent.empty()) {
    // Each step waits for the one before, so a few rows take theirs side by side.
    take_part(independent, schedule.sample_category(decision_of(stage, "rows"), {1, 2, 4, 8}, 4));
  }
  schedule.apply(Reorder{joined({independent, steps, within, terms, innermost})});
  for (const LoopRef& loop : innermost) {
    if (has_lanes) {
      schedule.apply(Vectorize{loop});
    } else {
      schedule.apply(Unroll{loop});
    }
  }
  if (!terms.empty() && !innermost.empty()) schedule.apply(CacheWrite{terms.front()});
  // Writes that lie far apart, and read what they replace, would each wait for memory.
  constexpr int64_t writes_ahead = 32;
  const bool may_miss =
      is_update(stage) && size.bytes(stage.tensor) > static_cast<double>(size.target().l2_bytes);
  if (may_miss &&
      schedule.sample_flag(decision_of(stage, "prefetch"), stage.reducer != Reducer::Last))
    schedule.apply(PrefetchAhead{steps.back(), stage.tensor.name(), writes_ahead});
  const bool is_large = worthwhile_tasks(stage.value, size.iterations(stage)) > 1;
  if (!independent.empty() && schedule.sample_flag(decision_of(stage, "threads"), is_large))
    schedule.apply(Parallel{fused(schedule, independent)});
}

}  // namespace hone
