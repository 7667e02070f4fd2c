#include "hone/lower/lower.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/schedule/outline.h"
#include "loops/builder.h"
#include "loops/fit.h"
#include "loops/growth.h"

namespace hone {

LoweredKernel lower(const Schedule& schedule) {
  LoweredKernel kernel = lower_at_any_cost(schedule);
  require_growth_of_formulas(schedule.workload(), kernel.run.body);
  return kernel;
}

LoweredKernel lower_at_any_cost(const Schedule& schedule) {
  const ScheduleState& state = schedule.state();
  const Workload& workload = state.workload();
  LoweredKernel kernel;
  for (const StageSchedule& stage : state.stages()) {
    check_fit(state, stage);
    if (stage.prepared) kernel.prepared.push_back(stage.stage.tensor);
  }

  std::vector<Tensor> buffers;
  for (const Operand& operand : workload.operands()) buffers.push_back(operand.tensor);
  std::ranges::copy(workload.results(), std::back_inserter(buffers));
  std::ranges::copy(kernel.prepared, std::back_inserter(buffers));
  kernel.run = {workload.symbols(), buffers, LoopBuilder(state).whole_stages(false)};
  for (const Operand& operand : workload.operands()) {
    if (operand.by_value) kernel.run.by_value.push_back(operand.tensor);
  }
  if (kernel.prepared.empty()) return kernel;

  kernel.prepare = {{}, buffers, LoopBuilder(state).whole_stages(true)};
  const std::vector<bool> used = used_buffers(*kernel.prepare);
  for (int i = 0; i < std::ssize(workload.operands()); ++i) {
    if (used[i]) kernel.rewritten.push_back(i);
  }
  return kernel;
}

LoweredKernel lower_or_explain(const Schedule& schedule) {
  try {
    return lower(schedule);
  } catch (const Refusal& refusal) {
    if (&schedule.as_named() != &schedule) static_cast<void>(lower_or_explain(schedule.as_named()));
    refuse_with_loops(schedule, "the steps do not fit together", refusal);
  }
}

std::string to_string(const LoweredKernel& kernel) {
  if (!kernel.prepare) return to_string(kernel.run);
  return fmt::format("# once, while weights are prepared\n{}\n# at each run\n{}",
                     to_string(*kernel.prepare), to_string(kernel.run));
}

std::string show_loops(const Schedule& schedule) {
  return to_string(lower_or_explain(schedule.as_named()));
}

}  // namespace hone
