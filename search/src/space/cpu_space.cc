// Which stages are inlined, which form groups, and where each group is computed.
#include <algorithm>
#include <array>
#include <set>

#include "analysis.h"
#include "group_loops.h"
#include "hone/search/space.h"
#include "winograd_rule.h"

namespace hone {
namespace {

/// How often each element of `producer` is read.
double reuse_of(const Draft& draft, const Sizer& size, const Stage& producer) {
  double reads = 0;
  for (const StageSchedule* reader : draft.readers(producer.tensor)) {
    const auto loads =
        std::ranges::count(loads_in(reader->stage.value), producer.tensor, &Load::tensor);
    reads += size.iterations(reader->stage) * static_cast<double>(loads);
  }
  return reads / size.volume(producer.axes);
}

void inline_stages(Schedule& schedule, const Sizer& size) {
  // About what it costs to store an element and load it again, in operations.
  constexpr double cost_of_storing = 10;
  for (const Stage& original : schedule.workload().stages()) {
    const std::string& name = original.tensor.name();
    const Stage stage = schedule.draft().stage(name).stage;
    if (stage.is_reduction() || schedule.draft().is_result(stage.tensor)) continue;
    const double repeated =
        operation_cost(stage.value) * (reuse_of(schedule.draft(), size, stage) - 1);
    const bool must_weigh = repeated > 0 && repeated < 1000 * cost_of_storing;
    const bool cheap = repeated <= cost_of_storing;
    if (must_weigh ? schedule.sample_category(name + ".inline", {0, 1}, cheap ? 1 : 0,
                                              std::array{1.0, cheap ? 2.0 : 0.2}) != 0
                   : cheap) {
      schedule.apply(Inline{name});
    }
  }
}

/// `head` with the largest reduction that only it reads, and only element by element.
Group group_of(const Draft& draft, const Sizer& size, const Stage& head) {
  Group group{head, head};
  if (head.is_reduction() || head.axes.empty()) return group;
  const std::vector<Load> loads = loads_in(head.value);
  for (const StageSchedule& other : draft.stages()) {
    const Stage& stage = other.stage;
    const bool elementwise = std::ranges::all_of(loads, [&](const Load& load) {
      return load.tensor != stage.tensor || load.indices == as_indices(head.axes);
    });
    const auto readers = draft.readers(stage.tensor);
    if (stage.is_reduction() && !draft.is_result(stage.tensor) && readers.size() == 1 &&
        readers[0]->stage.tensor == head.tensor && stage.tensor.shape() == head.tensor.shape() &&
        elementwise && size.iterations(stage) >= size.iterations(group.core)) {
      group.core = stage;
    }
  }
  return group;
}

/// A group's parallel loop, and what it would cost to compute other stages there.
class Site {
 public:
  Site(const Sizer& size, const Group& group, TaskLoop tasks)
      : size_(&size), group_(group), tasks_(std::move(tasks)) {}

  [[nodiscard]] const LoopRef& loop() const { return tasks_.loop; }

  [[nodiscard]] bool encloses_readers(const Draft& draft, const Stage& stage) const {
    return std::ranges::all_of(draft.readers(stage.tensor), [&](const StageSchedule* reader) {
      return draft.runs_inside(*reader, tasks_.loop);
    });
  }

  /// The work that tasks would repeat, as a share of the work of both groups.
  [[nodiscard]] double waste(const Draft& draft, const Group& producer) const {
    double repeats = 1;
    for (size_t axis = 0; axis < tasks_.counts.size(); ++axis) {
      if (!is_divided(draft, producer.head.tensor, axis))
        repeats *= static_cast<double>(tasks_.counts[axis]);
    }
    const double own = work(producer);
    return own * (repeats - 1) / (own + work(group_));
  }

 private:
  [[nodiscard]] double work(const Group& group) const {
    // A copy takes about three times as long as a multiply-add.
    return size_->iterations(group.core) *
           (group.core.is_reduction() ? 1 : 3 + operation_cost(group.core.value));
  }

  /// Whether tasks that differ along `axis` of the group read different parts of `tensor`.
  [[nodiscard]] bool is_divided(const Draft& draft, const Tensor& tensor, size_t axis) const {
    return !divided_dimensions(draft, tensor, axis).empty();
  }

  [[nodiscard]] std::set<size_t> divided_dimensions(const Draft& draft, const Tensor& tensor,
                                                    size_t axis) const {
    if (tensor == group_.head.tensor) return {axis};
    std::set<size_t> dimensions;
    for (const StageSchedule* reader : draft.readers(tensor)) {
      for (const size_t divided : divided_dimensions(draft, reader->stage.tensor, axis)) {
        for (const Load& load : loads_in(reader->stage.value)) {
          for (size_t dim = 0; load.tensor == tensor && dim < tensor.rank(); ++dim) {
            if (uses(load.indices[dim], reader->stage.axes[divided])) dimensions.insert(dim);
          }
        }
      }
    }
    return dimensions;
  }

  const Sizer* size_;
  Group group_;
  TaskLoop tasks_;
};

/// Computes `group` within the tasks of a later one, or whole. Says whether it is whole.
bool place(Schedule& schedule, const std::vector<Site>& sites, const Group& group) {
  constexpr double tolerable_waste = 0.03;
  constexpr double hopeless_waste = 1;
  if (schedule.draft().is_result(group.head.tensor)) return true;
  std::vector<LoopRef> loops;
  std::optional<LoopRef> preferred;
  for (const Site& site : sites) {
    if (!site.encloses_readers(schedule.draft(), group.head)) continue;
    const double waste = site.waste(schedule.draft(), group);
    if (waste < hopeless_waste) loops.push_back(site.loop());
    if (waste < tolerable_waste) preferred = site.loop();
  }
  return !schedule.sample_compute_location(group.head.tensor.name(), loops, preferred);
}

/// The last stage that nothing has scheduled yet.
std::optional<Stage> next_head(const Draft& draft, const std::set<std::string>& done) {
  for (size_t i = draft.stages().size(); i-- > 0;) {
    const StageSchedule& stage = draft.stages()[i];
    const bool vectorized = std::ranges::count(stage.loops, LoopKind::Vectorized, &Loop::kind) > 0;
    if (!stage.prepared && !vectorized && !done.contains(stage.name())) return stage.stage;
  }
  return std::nullopt;
}

}  // namespace

void cpu_space(Schedule& schedule, const SpaceContext& context) {
  const Sizer size(schedule.workload(), context);
  inline_stages(schedule, size);
  std::vector<Site> sites;
  std::set<std::string> done;
  while (const auto head = next_head(schedule.draft(), done)) {
    done.insert(head->tensor.name());
    const Group group = group_of(schedule.draft(), size, *head);
    const bool whole = place(schedule, sites, group);
    const auto tile = whole ? choose_winograd_tile(schedule, size, group) : std::nullopt;
    auto tasks = tile ? schedule_winograd(schedule, size, group, *tile)
                      : schedule_group(schedule, size, group, whole);
    if (tasks) sites.emplace_back(size, group, std::move(*tasks));
  }
}

Trace default_trace(const Workload& workload, const SpaceContext& context) {
  Schedule schedule(workload);
  cpu_space(schedule, context);
  return schedule.trace();
}

}  // namespace hone
