// Schedules as text, for the person who writes one.
#include "outline.h"

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/lower.h"

namespace hone {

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
                          simplify(stage.whole_extent(id)), loop.reduces ? ", reducing" : "",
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
