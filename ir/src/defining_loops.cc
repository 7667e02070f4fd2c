#include "defining_loops.h"

#include <algorithm>

#include "hone/ir/restate.h"

namespace hone {
namespace {

Stmt over(const std::vector<Var>& axes, Stmt body) {
  for (size_t i = axes.size(); i-- > 0;) body = For{axes[i], LoopKind::Serial, body};
  return body;
}

Stmt loops_of(const Stage& stage, const Update& update) {
  const Indices element = as_indices(stage.axes);
  const auto [target, is_reached] = write_target(stage, update, element);
  const Store write{stage.tensor, target, combine(stage, stage.tensor(target), update.term)};
  return sequence({over(stage.axes, Store{stage.tensor, element, update.initial}),
                   over(iterated_axes(stage), If{is_reached, write, {}})});
}

/// For a scan, those of one step.
Stmt loops_of(const Stage& stage) {
  if (const auto* update = stage.value.as<Update>()) return loops_of(stage, *update);
  std::vector<Var> axes = stage.axes;
  if (stage.scan_axis) std::erase(axes, *stage.scan_axis);
  const Indices element = as_indices(stage.axes);
  if (!stage.is_reduction()) return over(axes, Store{stage.tensor, element, stage.value});
  const Store add{stage.tensor, element, combine(stage, stage.tensor(element), stage.value)};
  return over(axes,
              sequence({Store{stage.tensor, element, identity(stage)}, over(stage.reduced, add)}));
}

Stmt step_by_step(std::span<const Stage> scans) {
  const Var step("step", scans.front().scan_axis.value().extent());
  std::vector<Stmt> statements;
  for (const Stage& scan : scans)
    statements.push_back(restate(loops_of(scan), {{{scan.scan_axis.value(), step}}}));
  return over({step}, sequence(statements));
}

}  // namespace

Stmt defining_loops(const std::vector<Stage>& stages) {
  const std::vector<Recurrence> recurrences = find_recurrences(stages);
  std::vector<Stmt> statements;
  for (size_t position = 0; position < stages.size(); ++position) {
    const auto recurrence = std::ranges::find(recurrences, position, &Recurrence::first);
    if (recurrence == recurrences.end()) {
      statements.push_back(loops_of(stages[position]));
      continue;
    }
    statements.push_back(
        step_by_step(std::span(stages).subspan(position, recurrence->last - position + 1)));
    position = recurrence->last;
  }
  return sequence(statements);
}

}  // namespace hone
