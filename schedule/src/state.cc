#include "hone/schedule/state.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

/// Whether anything needs the scan at `position` once its step is over.
bool is_read_at_other_steps(const std::vector<Stage>& stages, size_t position,
                            const Recurrence& recurrence) {
  const Stage& scan = stages[position];
  const size_t dim = position_of(scan.scan_axis.value(), scan.axes);
  for (size_t reader = recurrence.first; reader < stages.size(); ++reader) {
    for (const Load& load : loads_in(stages[reader].value)) {
      if (load.tensor == scan.tensor &&
          (reader > recurrence.last || load.indices[dim] != stages[reader].scan_axis.value()))
        return true;
    }
  }
  return false;
}

}  // namespace

std::string to_string(const LoopRef& loop) { return loop.stage + "." + loop.name; }

StageSchedule::StageSchedule(Stage formula) : stage(std::move(formula)) {
  for (const Var& axis : stage.axes) loops.push_back({.name = axis.name()});
  for (const Var& axis : stage.reduced)
    loops.push_back({.name = axis.name(), .reduces = true, .is_sequential = is_update(stage)});
  for (const Var& axis : iterated_axes(stage))
    order.push_back(std::ranges::find(loops, axis.name(), &Loop::name) - loops.begin());
}

bool StageSchedule::has_reshaped_loops() const {
  return loops.size() > stage.axes.size() + stage.reduced.size() || cache_write ||
         !prefetches.empty() || !panel_prefetches.empty() || is_padded() || offload;
}

bool StageSchedule::is_scheduled() const {
  const auto has_kind = [](const Loop& loop) { return loop.kind != LoopKind::Serial; };
  return location || has_reshaped_loops() || !std::ranges::is_sorted(order) ||
         std::ranges::any_of(loops, has_kind);
}

Expr StageSchedule::whole_extent(LoopId loop) const {
  const Loop& self = loops[loop];
  if (self.split_from) {
    const Loop::Halves& halves = loops[*self.split_from].halves.value();
    const Expr whole = whole_extent(*self.split_from);
    if (loop == halves.outer) return ceil_div(whole, halves.factor);
    return std::min(halves.factor, whole.range().max);
  }
  if (self.parts.empty()) {
    const std::vector<Var>& axes = stage.axes;
    return (loop < axes.size() ? axes[loop] : stage.reduced[loop - axes.size()]).extent();
  }
  Expr product = 1;
  for (const LoopId part : self.parts) product = product * whole_extent(part);
  return product;
}

size_t StageSchedule::position(const LoopRef& loop) const {
  require(loop.stage == name(), "loop {} does not belong to stage {}", loop, name());
  for (size_t i = 0; i < order.size(); ++i) {
    if (loops[order[i]].name == loop.name) return i;
  }
  std::string present;
  for (const LoopId id : order) present += " " + loops[id].name;
  fail<Refusal>("stage {} has no loop {}; its loops are:{}", name(), loop.name, present);
}

void StageSchedule::require_room_in(const LoopRef& loop) const {
  const LoopKind kind = loops[order[position(loop)]].kind;
  require(kind != LoopKind::Vectorized && kind != LoopKind::Tensorized,
          "nothing can be placed in loop {}: it is {}", loop, kind);
}

bool StageSchedule::reads(const Tensor& tensor) const {
  return std::ranges::count(stage.inputs(), tensor) > 0;
}

void StageSchedule::restart_with(Stage formula) {
  StageSchedule fresh(std::move(formula));
  fresh.location = location;
  fresh.step_loop = step_loop;
  fresh.is_carried = is_carried;
  fresh.result_element = result_element;
  if (step_loop && step_loop->stage == name()) fresh.count_steps();
  *this = std::move(fresh);
}

void StageSchedule::count_steps() {
  const LoopId steps = position_of(stage.scan_axis.value(), stage.axes);
  loops[steps].is_sequential = true;
  std::ranges::stable_partition(order, [&](LoopId loop) { return loop == steps; });
  step_loop = ref(steps);
}

ScheduleState::ScheduleState(const Workload& workload) : workload_(workload) {
  for (const Stage& stage : workload.stages()) stages_.emplace_back(stage);
  for (const Recurrence& recurrence : find_recurrences(workload.stages())) place_steps(recurrence);
  // The initial values of an update have loops of their own.
  for (const Stage& update : workload.stages()) {
    if (!is_update(update)) continue;
    const std::string& name = update.tensor.name();
    Update formula = *update.value.as<Update>();
    StageSchedule initial(
        {update.tensor.alike(name + "_initial", update.tensor.shape(), update.tensor.strides()),
         update.axes,
         {},
         Reducer::Sum,
         formula.initial});
    initial.initialises = update.tensor;
    formula.initial = initial.stage.tensor(as_indices(update.axes));
    stage(name).stage.value = make_update(formula);
    insert_before(name, std::move(initial));
  }
}

/// The last scan counts the steps, in its outermost loop, and the others are computed there.
void ScheduleState::place_steps(const Recurrence& recurrence) {
  StageSchedule& last = stages_[recurrence.last];
  last.count_steps();
  for (size_t position = recurrence.first; position < recurrence.last; ++position) {
    StageSchedule& member = stages_[position];
    member.location = member.step_loop = last.step_loop;
    member.is_carried = is_result(member.stage.tensor) ||
                        is_read_at_other_steps(workload_.stages(), position, recurrence);
  }
}

ptrdiff_t ScheduleState::index_of(const std::string& name) const {
  const auto found = std::ranges::find(stages_, name, &StageSchedule::name);
  if (found != stages_.end()) return found - stages_.begin();
  std::string present;
  for (const StageSchedule& stage : stages_) present += " " + stage.name();
  fail<Refusal>("there is no stage {}; the stages are:{}", name, present);
}

const StageSchedule& ScheduleState::stage(const std::string& name) const {
  return stages_[index_of(name)];
}
StageSchedule& ScheduleState::stage(const std::string& name) { return stages_[index_of(name)]; }

const StageSchedule* ScheduleState::producer(const Tensor& tensor) const {
  const auto found = std::ranges::find(stages_, tensor.name(), &StageSchedule::name);
  return found == stages_.end() ? nullptr : &*found;
}

std::vector<const StageSchedule*> ScheduleState::readers(const Tensor& tensor) const {
  std::vector<const StageSchedule*> found;
  for (const StageSchedule& stage : stages_) {
    if (stage.stage.tensor == tensor) found.clear();
    if (stage.reads(tensor)) found.push_back(&stage);
  }
  return found;
}

std::function<const Stage*(const Tensor&)> ScheduleState::stage_lookup() const {
  return [this](const Tensor& tensor) {
    const StageSchedule* found = producer(tensor);
    return found == nullptr ? nullptr : &found->stage;
  };
}

bool ScheduleState::is_movable(const StageSchedule& stage) const {
  const bool counts_steps = stage.step_loop && stage.step_loop->stage == stage.name();
  return !is_result(stage.stage.tensor) && !stage.prepared && !stage.initialises &&
         !is_update(stage.stage) && !counts_steps && !stage.is_carried;
}

bool ScheduleState::is_independent(const StageSchedule& stage, size_t axis) const {
  const Stage& formula = stage.stage;
  if (axis >= formula.axes.size() ||
      std::ranges::count(iterated_axes(formula), formula.axes[axis]) == 0)
    return false;
  const auto shares_steps = [&](const StageSchedule* other) {
    return other == &stage ||
           (other != nullptr && other->step_loop && other->step_loop == stage.step_loop);
  };
  // Scans that take their steps together must all have the axis, at the same position.
  const auto keeps_apart = [&](const StageSchedule& part) {
    if (!shares_steps(&part)) return true;
    const std::vector<Var>& axes = part.stage.axes;
    const auto crosses = [&](const Load& load) {
      return shares_steps(producer(load.tensor)) &&
             (axis >= load.indices.size() || load.indices[axis] != axes[axis]);
    };
    return axis < axes.size() && axes[axis] != part.stage.scan_axis &&
           axes[axis].extent() == formula.axes[axis].extent() &&
           std::ranges::none_of(loads_in(part.stage.value), crosses);
  };
  return std::ranges::all_of(stages_, keeps_apart);
}

bool ScheduleState::is_result(const Tensor& tensor) const {
  const auto stands_for_one = [&](const StageSchedule& stage) {
    return stage.result_element && stage.stage.tensor == tensor;
  };
  return std::ranges::count(workload_.results(), tensor) > 0 ||
         std::ranges::any_of(stages_, stands_for_one);
}

bool ScheduleState::is_layout_free(const Tensor& tensor) const {
  const auto is_constant = [&](const Operand& operand) {
    return operand.tensor == tensor && operand.layout_free;
  };
  const auto is_prepared = [&](const StageSchedule& other) {
    return other.stage.tensor == tensor && other.prepared;
  };
  return std::ranges::any_of(workload_.operands(), is_constant) ||
         std::ranges::any_of(stages_, is_prepared);
}

void ScheduleState::require_plain_loops(const std::string& name, std::string_view action) const {
  const StageSchedule& own = stage(name);
  const bool hosts = std::ranges::any_of(stages_, [&](const StageSchedule& other) {
    return other.location && other.location->stage == name;
  });
  require(!hosts && !own.has_reshaped_loops(),
          "cannot {} stage {}: its loops are already scheduled; do this first", action, name);
}

void ScheduleState::require_unplaced(const std::string& name, std::string_view action) const {
  require_plain_loops(name, action);
  const StageSchedule& own = stage(name);
  require(!own.location && !own.prepared && !own.step_loop, "cannot {} stage {}: it has been moved",
          action, name);
}

bool ScheduleState::runs_inside(const StageSchedule& stage, const LoopRef& loop) const {
  if (stage.name() == loop.stage) return true;
  if (!stage.location) return false;
  const StageSchedule& host = this->stage(stage.location->stage);
  if (host.name() != loop.stage) return runs_inside(host, loop);
  return host.position(*stage.location) >= host.position(loop);
}

std::string ScheduleState::unused_name(const std::string& stem) const {
  std::string name = stem;
  for (int n = 2; std::ranges::count(stages_, name, &StageSchedule::name) > 0; ++n) {
    name = stem + std::to_string(n);
  }
  return name;
}

void ScheduleState::insert_before(const std::string& reader, StageSchedule stage) {
  // What a scan makes of its own past is made anew at each step.
  const std::optional<LoopRef>& steps = this->stage(reader).step_loop;
  const auto is_recurring = [&](const Tensor& input) {
    return producer(input) != nullptr && producer(input)->step_loop == steps;
  };
  if (steps && std::ranges::any_of(stage.stage.inputs(), is_recurring))
    stage.location = stage.step_loop = steps;
  stages_.insert(stages_.begin() + index_of(reader), std::move(stage));
}

void ScheduleState::erase_unread(const std::vector<Tensor>& tensors) {
  for (size_t i = stages_.size(); i-- > 0;) {
    const Tensor tensor = stages_[i].stage.tensor;
    if (std::ranges::count(tensors, tensor) > 0 && readers(tensor).empty() && !is_result(tensor))
      erase(tensor.name());
  }
}

void ScheduleState::erase(const std::string& name) {
  stages_.erase(stages_.begin() + index_of(name));
}

}  // namespace hone
