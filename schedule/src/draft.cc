#include "hone/schedule/draft.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {

std::string to_string(const LoopRef& loop) { return loop.stage + "." + loop.name; }

StageSchedule::StageSchedule(Stage formula) : stage(std::move(formula)) {
  for (const Var& axis : stage.axes) loops.push_back({.name = axis.name()});
  for (const Var& axis : stage.reduced) loops.push_back({.name = axis.name(), .reduces = true});
  for (LoopId loop = 0; loop < loops.size(); ++loop) order.push_back(loop);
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

Draft::Draft(const Workload& workload) : workload_(workload) {
  for (const Stage& stage : workload.stages()) stages_.emplace_back(stage);
}

ptrdiff_t Draft::index_of(const std::string& name) const {
  const auto found = std::ranges::find(stages_, name, &StageSchedule::name);
  if (found != stages_.end()) return found - stages_.begin();
  std::string present;
  for (const StageSchedule& stage : stages_) present += " " + stage.name();
  fail<Refusal>("there is no stage {}; the stages are:{}", name, present);
}

const StageSchedule& Draft::stage(const std::string& name) const { return stages_[index_of(name)]; }
StageSchedule& Draft::stage(const std::string& name) { return stages_[index_of(name)]; }

const StageSchedule* Draft::producer(const Tensor& tensor) const {
  const auto found = std::ranges::find(stages_, tensor.name(), &StageSchedule::name);
  return found == stages_.end() ? nullptr : &*found;
}

std::vector<const StageSchedule*> Draft::readers(const Tensor& tensor) const {
  std::vector<const StageSchedule*> found;
  for (const StageSchedule& stage : stages_) {
    if (stage.reads(tensor)) found.push_back(&stage);
  }
  return found;
}

bool Draft::is_result(const Tensor& tensor) const {
  return std::ranges::count(workload_.results(), tensor) > 0;
}

bool Draft::is_layout_free(const Tensor& tensor) const {
  const auto is_constant = [&](const Operand& operand) {
    return operand.tensor == tensor && operand.layout_free;
  };
  const auto is_prepared = [&](const StageSchedule& other) {
    return other.stage.tensor == tensor && other.prepared;
  };
  return std::ranges::any_of(workload_.operands(), is_constant) ||
         std::ranges::any_of(stages_, is_prepared);
}

void Draft::require_plain_loops(const std::string& name, std::string_view action) const {
  const StageSchedule& own = stage(name);
  const bool hosts = std::ranges::any_of(stages_, [&](const StageSchedule& other) {
    return other.location && other.location->stage == name;
  });
  require(!hosts && !own.has_reshaped_loops(),
          "cannot {} stage {}: its loops are already scheduled; do this first", action, name);
}

bool Draft::runs_inside(const StageSchedule& stage, const LoopRef& loop) const {
  if (stage.name() == loop.stage) return true;
  if (!stage.location) return false;
  const StageSchedule& host = this->stage(stage.location->stage);
  if (host.name() != loop.stage) return runs_inside(host, loop);
  return host.position(*stage.location) >= host.position(loop);
}

std::string Draft::unused_name(const std::string& stem) const {
  std::string name = stem;
  for (int n = 2; std::ranges::count(stages_, name, &StageSchedule::name) > 0; ++n) {
    name = stem + std::to_string(n);
  }
  return name;
}

void Draft::insert_before(const std::string& reader, StageSchedule stage) {
  stages_.insert(stages_.begin() + index_of(reader), std::move(stage));
}

void Draft::erase(const std::string& name) { stages_.erase(stages_.begin() + index_of(name)); }

}  // namespace hone
