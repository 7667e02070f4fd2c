// Schedules as text, for the person who writes one.
#include "hone/schedule/outline.h"

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/state.h"

namespace hone {

std::string to_string(const Schedule& schedule) {
  std::string text;
  for (const StageSchedule& stage : schedule.as_named().state().stages()) {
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

}  // namespace hone
