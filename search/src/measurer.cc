#include "hone/search/measurer.h"

#include "cases.h"
#include "hone/codegen/codegen.h"
#include "hone/ir/interpreter.h"

namespace hone {

RunnerMeasurer::RunnerMeasurer(RunnerClient& runner, Target target)
    : runner_(runner), target_(std::move(target)) {}

RunnerProgram RunnerMeasurer::build(const Schedule& schedule) const {
  const Kernel kernel = lower(schedule);
  Unit unit{.functions = {{"run", kernel.run}}};
  if (kernel.prepare) unit.functions.push_back({"prepare", *kernel.prepare});
  RunnerProgram program{.library = link_library({generate(unit, target_)})};
  for (const Tensor& tensor : kernel.prepared) {
    program.prepared_bytes.push_back(evaluate(tensor.span()) * size_of(tensor.type()));
  }
  const std::vector<bool> used = used_buffers(kernel.run);
  for (const int operand : kernel.rewritten) {
    if (!used[operand]) program.prepare_only_operands.push_back(operand);
  }
  return program;
}

Measurement RunnerMeasurer::measure(const TuningTask& task, const RunnerProgram& candidate,
                                    const RunnerProgram* rival, Effort effort) {
  const std::string& key = task.workload.key();
  if (!described_.contains(key)) {
    described_[key] = {.reference = build(Schedule(task.workload)).library,
                       .threads = target_.threads,
                       .tolerance = tolerance_for(task.workload),
                       .cases = make_cases(task)};
  }
  return runner_.measure(described_.at(key), candidate, rival, effort);
}

}  // namespace hone
