#include "groups.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "hone/core/fail.h"
#include "hone/cost_model/estimates.h"
#include "sequences.h"

namespace hone {
namespace {

/// How often each element of `producer` is read.
double reuse_of(const ScheduleState& state, const Sizer& size, const Stage& producer,
                const LoadCount& count) {
  double reads = 0;
  for (const StageSchedule* reader : state.readers(producer.tensor)) {
    for (const Load& load : loads_in(reader->stage.value)) {
      if (load.tensor == producer.tensor) reads += count(reader->stage, load);
    }
  }
  return reads / size.volume(producer.axes);
}

/// A library reads its operands from memory.
bool concerns_library(const ScheduleState& state, const Stage& stage) {
  const auto is_offloaded = [](const StageSchedule* other) { return other->offload.has_value(); };
  return is_offloaded(&state.stage(stage.tensor.name())) ||
         std::ranges::any_of(state.readers(stage.tensor), is_offloaded);
}

std::set<std::string> scheduled_stages(const ScheduleState& state) {
  std::set<std::string> names;
  for (const StageSchedule& stage : state.stages()) {
    if (stage.is_scheduled()) names.insert(stage.name());
  }
  return names;
}

}  // namespace

void inline_stages(Schedule& schedule, const Sizer& size, const LoadCount& count) {
  const double storing = cost_of_storing(size.target());
  for (const Stage& original : schedule.workload().stages()) {
    const std::string& name = original.tensor.name();
    const StageSchedule* own = schedule.state().producer(original.tensor);
    if (own == nullptr) continue;  // a rewrite has replaced it
    const Stage stage = own->stage;
    if (stage.is_reduction() || !schedule.state().is_movable(*own) ||
        concerns_library(schedule.state(), stage))
      continue;
    const double repeated =
        operation_cost(stage.value) * (reuse_of(schedule.state(), size, stage, count) - 1);
    const bool must_weigh = repeated > 0 && repeated < 1000 * storing;
    const bool cheap = repeated <= storing;
    if (must_weigh ? schedule.sample_category(decision_of(stage, "inline"), {0, 1}, cheap ? 1 : 0,
                                              std::array{1.0, cheap ? 2.0 : 0.2}) != 0
                   : cheap) {
      schedule.apply(Inline{name});
    }
  }
}

void inline_cheap_inputs(Schedule& schedule, const Stage& reader) {
  for (const Tensor& input : reader.inputs()) {
    const StageSchedule* producer = schedule.state().producer(input);
    if (producer != nullptr && !producer->stage.is_reduction() &&
        !schedule.state().is_result(input) && schedule.state().readers(input).size() == 1 &&
        operation_cost(producer->stage.value) <= 2) {
      schedule.apply(Inline{input.name()});
    }
  }
}

Group group_of(const ScheduleState& state, const Sizer& size, const Stage& head) {
  Group group{head, head};
  if (head.is_reduction() || head.axes.empty() || is_sequential(state.stage(head.tensor.name())))
    return group;
  const std::vector<Load> loads = loads_in(head.value);
  for (const StageSchedule& other : state.stages()) {
    const Stage& stage = other.stage;
    const bool elementwise = std::ranges::all_of(loads, [&](const Load& load) {
      return load.tensor != stage.tensor || load.indices == as_indices(head.axes);
    });
    const auto readers = state.readers(stage.tensor);
    if (stage.is_reduction() && !other.offload && state.is_movable(other) && readers.size() == 1 &&
        readers[0]->stage.tensor == head.tensor && stage.tensor.shape() == head.tensor.shape() &&
        elementwise && size.iterations(stage) >= size.iterations(group.core)) {
      group.core = stage;
    }
  }
  return group;
}

void schedule_groups(Schedule& schedule, const Sizer& size, const std::vector<Rule>& first,
                     const std::vector<Rule>& own, bool (*is_taken)(const StageSchedule&)) {
  std::set<std::string> done;
  const auto is_open = [&](const StageSchedule& stage) {
    return !stage.prepared && !stage.offload && !is_taken(stage) && !done.contains(stage.name());
  };
  while (true) {
    const std::vector<StageSchedule>& stages = schedule.state().stages();
    const auto head = std::find_if(stages.rbegin(), stages.rend(), is_open);
    if (head == stages.rend()) return;
    const std::string name = head->name();
    done.insert(name);
    const auto takes = [&](const Rule& rule) {
      Group group = group_of(schedule.state(), size, schedule.state().stage(name).stage);
      if (done.contains(group.core.tensor.name())) group.core = group.head;
      return rule(schedule, group, size.context());
    };
    // What a user's rule schedules is left alone, whether or not it takes the head.
    const auto user_takes = [&](const Rule& rule) {
      const std::set<std::string> before = scheduled_stages(schedule.state());
      const bool taken = takes(rule);
      std::ranges::set_difference(scheduled_stages(schedule.state()), before,
                                  std::inserter(done, done.end()));
      return taken;
    };
    ensure(std::ranges::any_of(first, user_takes) || std::ranges::any_of(own, takes),
           "no rule takes stage {}", name);
  }
}

std::vector<Tensor> earlier_reductions(const ScheduleState& state, const Group& group) {
  std::unordered_set<Tensor> needed{group.head.tensor};
  std::vector<Tensor> found;
  for (size_t i = state.stages().size(); i-- > 0;) {
    const StageSchedule& other = state.stages()[i];
    if (!needed.contains(other.stage.tensor) || other.offload) continue;
    for (const Tensor& input : other.stage.inputs()) needed.insert(input);
    if (other.stage.is_reduction() && other.stage.tensor != group.core.tensor)
      found.push_back(other.stage.tensor);
  }
  return found;
}

std::set<size_t> divided_dimensions(const ScheduleState& state, const Stage& head, size_t axis,
                                    const Tensor& tensor) {
  if (tensor == head.tensor) return {axis};
  std::set<size_t> dimensions;
  for (const StageSchedule* reader : state.readers(tensor)) {
    for (const size_t divided : divided_dimensions(state, head, axis, reader->stage.tensor)) {
      for (const Load& load : loads_in(reader->stage.value)) {
        for (size_t dim = 0; load.tensor == tensor && dim < tensor.rank(); ++dim) {
          if (uses(load.indices[dim], reader->stage.axes[divided])) dimensions.insert(dim);
        }
      }
    }
  }
  return dimensions;
}

bool Site::encloses_readers(const ScheduleState& state, const Stage& stage) const {
  return std::ranges::all_of(state.readers(stage.tensor), [&](const StageSchedule* reader) {
    return state.runs_inside(*reader, tasks_.loop);
  });
}

double Site::waste(const ScheduleState& state, const Group& producer) const {
  double repeats = 1;
  for (size_t axis = 0; axis < tasks_.counts.size(); ++axis) {
    if (!divided_dimensions(state, group_.head, axis, producer.head.tensor).empty()) continue;
    // However few tasks there are at the typical size, a symbolic axis has any number.
    const bool is_cut = tasks_.shape[axis] != 0;
    if (is_cut && !group_.head.axes[axis].extent().range().has_max()) return HUGE_VAL;
    repeats *= static_cast<double>(tasks_.counts[axis]);
  }
  const double own = work(producer);
  return own * (repeats - 1) / (own + work(group_));
}

Shape Site::part_of(const ScheduleState& state, const Tensor& tensor) const {
  Shape part = tensor.shape();
  for (size_t axis = 0; axis < tasks_.shape.size(); ++axis) {
    if (tasks_.shape[axis] == 0) continue;
    for (const size_t dim : divided_dimensions(state, group_.head, axis, tensor))
      part[dim] = tasks_.shape[axis];
  }
  // At the loop over a reduced axis, the part is also that of one term.
  const Stage& core = state.stage(group_.core.tensor.name()).stage;
  if (!core.is_reduction() || loop() != loop_of(core, core.reduced.front())) return part;
  for (const Load& load : loads_in(core.value)) {
    const Stage* source = state.stage_lookup()(load.tensor);
    const std::optional<int64_t> own = dimension_of(load, core.reduced.front());
    if (source == nullptr || !own) continue;
    for (const size_t dim : divided_dimensions(state, *source, *own, tensor)) part[dim] = 1;
  }
  return part;
}

double Site::work(const Group& group) const {
  return stage_work(group.core.value, group.core.is_reduction(), size_->iterations(group.core));
}

const Site* place(Schedule& schedule, const std::vector<Site>& sites, const Group& group) {
  constexpr double tolerable_waste = 0.03;
  if (!schedule.state().is_movable(schedule.state().stage(group.head.tensor.name())))
    return nullptr;
  std::vector<LoopRef> loops;
  std::optional<LoopRef> preferred;
  for (const Site& site : sites) {
    if (!site.encloses_readers(schedule.state(), group.head)) continue;
    const double waste = site.waste(schedule.state(), group);
    if (std::isfinite(waste)) loops.push_back(site.loop());
    if (waste < tolerable_waste) preferred = site.loop();
  }
  const auto chosen = schedule.sample_compute_location(group.head.tensor.name(), loops, preferred);
  return chosen ? &*std::ranges::find(sites, *chosen, &Site::loop) : nullptr;
}

}  // namespace hone
