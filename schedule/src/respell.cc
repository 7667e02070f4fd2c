#include "respell.h"

#include <algorithm>

#include "hone/schedule/fields.h"

namespace hone {
namespace {

class Respeller {
 public:
  Respeller(const ScheduleState& from, const ScheduleState& to) : from_(from), to_(to) {}

  void operator()(const std::string& field, std::string& name) {
    if (field == "stage" || field == "tensor") change(name, tensors_of(from_), tensors_of(to_));
    if (field == "stage") stage_ = name;
  }
  void operator()(const std::string& /*field*/, LoopRef& loop) {
    (*this)("stage", loop.stage);
    change_loop(loop.name);
  }
  void operator()(const std::string& field, std::vector<LoopRef>& loops) {
    for (LoopRef& loop : loops) (*this)(field, loop);
  }
  void operator()(const std::string& field, std::vector<std::string>& names) {
    if (field != "axes") return;
    for (std::string& axis : names) change_loop(axis);
  }
  template <class Number>
  void operator()(const std::string& /*field*/, Number& /*value*/) {}

  bool has_changed = false;

 private:
  using Names = std::vector<std::string>;

  static Names tensors_of(const ScheduleState& state) {
    Names names;
    for (const StageSchedule& stage : state.stages()) names.push_back(stage.name());
    for (const Operand& operand : state.workload().operands())
      names.push_back(operand.tensor.name());
    return names;
  }

  /// One of the stage that was named last.
  void change_loop(std::string& name) {
    const auto position =
        std::ranges::find(to_.stages(), stage_, &StageSchedule::name) - to_.stages().begin();
    if (position == std::ssize(to_.stages())) return;
    const auto loops_in = [&](const ScheduleState& state) {
      Names names;
      for (const Loop& loop : state.stages()[position].loops) names.push_back(loop.name);
      return names;
    };
    change(name, loops_in(from_), loops_in(to_));
  }

  void change(std::string& name, const Names& old_names, const Names& new_names) {
    const auto found = std::ranges::find(old_names, name);
    if (found == old_names.end() || std::ranges::count(new_names, name) > 0) return;
    name = new_names.at(found - old_names.begin());
    has_changed = true;
  }

  const ScheduleState& from_;
  const ScheduleState& to_;
  std::string stage_;
};

}  // namespace

Respelling respell(Step step, const ScheduleState& from, const ScheduleState& to) {
  Respeller respeller(from, to);
  std::visit(
      [&](auto& primitive) {
        for_each_field(primitive, [&](const std::string& name, auto& field, bool /*is_required*/) {
          respeller(name, field);
        });
      },
      step);
  return {std::move(step), respeller.has_changed};
}

}  // namespace hone
