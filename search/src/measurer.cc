#include "hone/search/measurer.h"

#include <algorithm>
#include <cmath>

#include "cases.h"
#include "hone/codegen/codegen.h"
#include "hone/ir/interpreter.h"
#include "hone/lower/lower.h"
#include "hone/target/names.h"
#include "launches.h"
#include "spot_checks.h"

namespace hone {

namespace {

Target common_processor(const RunnerPool& runners) {
  RunnerInfo common = runners.members().front().info;
  for (const RunnerPool::Member& member : runners.members()) {
    std::erase_if(common.features, [&](const std::string& feature) {
      return std::ranges::count(member.info.features, feature) == 0;
    });
  }
  return baseline_target(common.architecture, common.features);
}

}  // namespace

RunnerMeasurer::RunnerMeasurer(RunnerPool& runners, Target target, std::vector<Backend> backends)
    : runners_(runners),
      target_(std::move(target)),
      host_(target_.is_gpu() ? common_processor(runners) : target_),
      backends_(std::move(backends)) {}

RunnerProgram RunnerMeasurer::build(const Schedule& schedule) const {
  return build_for(target_, schedule);
}

RunnerProgram RunnerMeasurer::build_for(const Target& target, const Schedule& schedule) const {
  const LoweredKernel kernel = lower(schedule);
  Unit unit{.functions = {{"run", kernel.run}}, .backends = backends_};
  std::vector<std::string> objects;
  if (kernel.prepare && target.is_gpu()) {
    objects.push_back(generate({.functions = {{"prepare", *kernel.prepare}}}, host_));
  } else if (kernel.prepare) {
    unit.functions.push_back({"prepare", *kernel.prepare});
  }
  objects.push_back(generate(unit, target));
  RunnerProgram program{.library = link_library(objects), .main_launch = main_launch(kernel.run)};
  for (const Tensor& tensor : kernel.prepared) {
    program.prepared_bytes.push_back(size_of(tensor.type(), evaluate(tensor.span())));
  }
  const std::vector<bool> used = used_buffers(kernel.run);
  for (const int operand : kernel.rewritten) {
    if (!used[operand]) program.prepare_only_operands.push_back(operand);
  }
  return program;
}

RunnerTask RunnerMeasurer::make_runner_task(const TuningTask& task) const {
  RunnerTask made{.threads = target_.threads,
                  .tolerance = tolerance_for(task.workload),
                  .cases = make_cases(task),
                  .probes = make_probes(task)};
  // If only a share of the largest case is run, this many spots should still fall within it.
  constexpr double spots_that_are_run = 24;
  const RunnerCase& largest = *std::ranges::min_element(made.cases, {}, &RunnerCase::share);
  const SpotChecks checks =
      make_spot_checks(task.workload, largest.spot_checked ? largest.symbols : probe_sizes(task),
                       std::llround(spots_that_are_run / largest.share));
  made.spot_checks = link_library({generate({.functions = checks.functions}, host_)});
  made.spots = checks.spots;
  // The protocol asks for a reference even if no case runs it. Then an empty function will do.
  made.reference = std::ranges::all_of(made.cases, &RunnerCase::spot_checked)
                       ? link_library({generate({.functions = {{"run", LoopNest{}}}}, host_)})
                       : build_for(host_, Schedule(task.workload)).library;
  return made;
}

const RunnerTask& RunnerMeasurer::describe(const TuningTask& task) {
  const std::scoped_lock lock(describing_);
  const std::pair key(task.workload.key(), task.sizes);
  if (!described_.contains(key)) described_[key] = make_runner_task(task);
  return described_.at(key);
}

Measurement RunnerMeasurer::measure(const TuningTask& task, const RunnerProgram& candidate,
                                    const RunnerProgram* control, Effort effort) {
  return runners_.measure(describe(task), candidate, control, effort);
}

}  // namespace hone
