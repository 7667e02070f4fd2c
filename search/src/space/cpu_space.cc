// On a CPU: where each group is computed, and by which rule.
#include <algorithm>
#include <set>

#include "group_loops.h"
#include "groups.h"
#include "spaces.h"
#include "winograd_rule.h"

namespace hone {
namespace {

/// The last stage that nothing has scheduled yet.
std::optional<Stage> next_head(const Draft& draft, const std::set<std::string>& done) {
  for (size_t i = draft.stages().size(); i-- > 0;) {
    const StageSchedule& stage = draft.stages()[i];
    const bool vectorized = std::ranges::count(stage.loops, LoopKind::Vectorized, &Loop::kind) > 0;
    if (!stage.prepared && !stage.offload && !vectorized && !done.contains(stage.name()))
      return stage.stage;
  }
  return std::nullopt;
}

}  // namespace

void cpu_space(Schedule& schedule, const SpaceContext& context) {
  const Sizer size(schedule.workload(), context);
  // It takes about ten operations to store an element and load it again.
  inline_stages(schedule, size, 10,
                [&](const Stage& reader, const Load&) { return size.iterations(reader); });
  std::vector<Site> sites;
  std::set<std::string> done;
  while (const auto head = next_head(schedule.draft(), done)) {
    done.insert(head->tensor.name());
    const Group group = group_of(schedule.draft(), size, *head);
    const bool whole = place(schedule, sites, group) == nullptr;
    const auto tile = whole ? choose_winograd_tile(schedule, size, group) : std::nullopt;
    auto tasks = tile ? schedule_winograd(schedule, size, group, *tile)
                      : schedule_group(schedule, size, group, whole);
    if (tasks) sites.emplace_back(size, group, std::move(*tasks));
  }
}

}  // namespace hone
