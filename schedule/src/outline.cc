// Schedules as text, for the person who writes one.
#include "outline.h"

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/lower.h"

namespace hone {
namespace {

/// The most iterations that the loop has if its stage is computed whole.
Expr extent_of(const StageSchedule& stage, LoopId id) {
  const Loop& loop = stage.loops[id];
  if (loop.split_from) {
    const Loop::Halves& halves = *stage.loops[*loop.split_from].halves;
    const Expr whole = extent_of(stage, *loop.split_from);
    if (id == halves.outer) return ceil_div(whole, halves.factor);
    return std::min(halves.factor, whole.range().max);
  }
  if (loop.parts.empty()) {
    const std::vector<Var>& axes = stage.stage.axes;
    return (id < axes.size() ? axes[id] : stage.stage.reduced[id - axes.size()]).extent();
  }
  Expr product = 1;
  for (const LoopId part : loop.parts) product = product * extent_of(stage, part);
  return product;
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  std::string text;
  for (const StageSchedule& stage : schedule.draft().stages()) {
    text += to_string(stage.stage.tensor);
    if (stage.location) text += fmt::format(", computed at {}", *stage.location);
    text += stage.prepared ? ", prepared with the weights\n" : "\n";
    std::string indent;
    for (const LoopId id : stage.order) {
      const Loop& loop = stage.loops[id];
      text += fmt::format("{}for {} < {}{}{}\n", indent += "  ", loop.name,
                          simplify(extent_of(stage, id)), loop.reduces ? ", reducing" : "",
                          loop.kind == LoopKind::Serial ? "" : fmt::format(", {}", loop.kind));
    }
  }
  return text;
}

void refuse_with_loops(const Schedule& schedule, std::string_view asked, const Refusal& refusal) {
  std::string loops = to_string(schedule);
  loops.pop_back();
  fail<Refusal>("{}: {}\nThe loops as they stand:\n{}", asked, refusal.what(), loops);
}

Kernel lower_or_explain(const Schedule& schedule) {
  try {
    return lower(schedule);
  } catch (const Refusal& refusal) {
    refuse_with_loops(schedule, "the steps do not fit together", refusal);
  }
}

std::string to_string(const Kernel& kernel) {
  if (!kernel.prepare) return to_string(kernel.run);
  return fmt::format("# once, while weights are prepared\n{}\n# at each run\n{}",
                     to_string(*kernel.prepare), to_string(kernel.run));
}

std::string show_loops(const Schedule& schedule) { return to_string(lower_or_explain(schedule)); }

}  // namespace hone
