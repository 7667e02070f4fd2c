// On a CPU: where each group is computed, and by which rule.
#include <algorithm>

#include "group_loops.h"
#include "groups.h"
#include "spaces.h"
#include "winograd_rule.h"

namespace hone {
namespace {

bool is_vectorized(const StageSchedule& stage) {
  return std::ranges::count(stage.loops, LoopKind::Vectorized, &Loop::kind) > 0;
}

}  // namespace

void cpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition) {
  const Sizer size(schedule.workload(), context);
  if (ambition == Ambition::Plain) {
    const Rule plainly = [&](Schedule&, const Group& group, const SpaceContext&) {
      if (!group.head.axes.empty())
        schedule.apply(Parallel{loop_of(group.head, group.head.axes[0])});
      return true;
    };
    return schedule_groups(schedule, size, first, {plainly}, is_vectorized);
  }
  // It takes about ten operations to store an element and load it again.
  inline_stages(schedule, size, 10,
                [&](const Stage& reader, const Load&) { return size.iterations(reader); });
  std::vector<Site> sites;
  const auto offer_site = [&](const Group& group, std::optional<TaskLoop> tasks) {
    if (tasks && ambition == Ambition::Fused) sites.emplace_back(size, group, std::move(*tasks));
    return true;
  };
  const Rule inside_later_group = [&](Schedule&, const Group& group, const SpaceContext&) {
    return place(schedule, sites, group) != nullptr &&
           offer_site(group, schedule_group(schedule, size, group, /*tasks=*/false));
  };
  const Rule by_winograd = [&](Schedule&, const Group& group, const SpaceContext&) {
    const auto tile = choose_winograd_tile(schedule, size, group);
    return tile && offer_site(group, schedule_winograd(schedule, size, group, *tile));
  };
  const Rule by_tiles = [&](Schedule&, const Group& group, const SpaceContext&) {
    return offer_site(group, schedule_group(schedule, size, group, /*tasks=*/true));
  };
  schedule_groups(schedule, size, first, {inside_later_group, by_winograd, by_tiles},
                  is_vectorized);
}

}  // namespace hone
