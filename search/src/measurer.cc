#include "hone/search/measurer.h"

#include "cases.h"
#include "hone/codegen/codegen.h"
#include "hone/codegen/targets.h"
#include "hone/ir/interpreter.h"

namespace hone {

RunnerMeasurer::RunnerMeasurer(RunnerClient& runner, Target target, std::vector<Backend> backends)
    : runner_(runner),
      target_(std::move(target)),
      host_(target_.is_gpu() ? baseline_target(runner.info().architecture, runner.info().features)
                             : target_),
      backends_(std::move(backends)) {}

RunnerProgram RunnerMeasurer::build(const Schedule& schedule) const {
  return build_for(target_, schedule);
}

RunnerProgram RunnerMeasurer::build_for(const Target& target, const Schedule& schedule) const {
  const Kernel kernel = lower(schedule);
  Unit unit{.functions = {{"run", kernel.run}}, .backends = backends_};
  std::vector<std::string> objects;
  if (kernel.prepare && target.is_gpu()) {
    objects.push_back(generate({.functions = {{"prepare", *kernel.prepare}}}, host_));
  } else if (kernel.prepare) {
    unit.functions.push_back({"prepare", *kernel.prepare});
  }
  objects.push_back(generate(unit, target));
  RunnerProgram program{.library = link_library(objects)};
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
    described_[key] = {.reference = build_for(host_, Schedule(task.workload)).library,
                       .threads = target_.threads,
                       .tolerance = tolerance_for(task.workload),
                       .cases = make_cases(task)};
  }
  return runner_.measure(described_.at(key), candidate, rival, effort);
}

}  // namespace hone
