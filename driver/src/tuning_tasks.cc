#include "tuning_tasks.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "hone/ir/interpreter.h"
#include "sample_runs.h"

namespace hone {
namespace {

/// Those of the task's first call that a double holds exactly.
Scalars scalars_of(const Plan& plan, size_t task) {
  Scalars scalars;
  const auto call = std::ranges::find(plan.calls, task, &Call::task);
  for (size_t i = 0; call != plan.calls.end() && i < call->operands.size(); ++i) {
    const Storage& storage = call->operands[i].storage;
    if (storage.kind != Storage::Kind::Source ||
        element_count(plan.sources[storage.index].info.shape) != 1)
      continue;
    const double value = to_double(plan.sources[storage.index].read().get(0));
    if (std::abs(value) <= 0x1p53) scalars.emplace(i, value);
  }
  return scalars;
}

/// The first few of `sizes` that are not within `factor` of an earlier one.
std::vector<Sizes> thinned(const std::vector<Sizes>& sizes, int64_t factor) {
  constexpr size_t most = 12;
  std::vector<Sizes> kept;
  for (const Sizes& next : sizes) {
    const auto is_near = [&](const Sizes& earlier) { return are_within(factor, earlier, next); };
    if (kept.size() < most && std::ranges::none_of(kept, is_near)) kept.push_back(next);
  }
  return kept;
}

/// Roughly in proportion to the time of a call: its arithmetic, and its traffic.
double work_of(const Workload& workload, const Sizes& sizes) {
  constexpr double operations_per_element = 16;
  double work = 1 + workload.flops(sizes);
  for (const Operand& operand : workload.operands()) {
    const int64_t elements = evaluate(operand.tensor.span(), workload.symbols(), sizes);
    work += operations_per_element * static_cast<double>(std::max<int64_t>(0, elements));
  }
  return work;
}

TaskFigures merged(std::span<const TaskFigures> bands) {
  const auto geometric_mean = [&](double TaskFigures::* field) {
    double product = 1;
    for (const TaskFigures& band : bands) product *= band.*field;
    return std::pow(product, 1 / static_cast<double>(bands.size()));
  };
  TaskFigures task = bands.front();
  task.flops = geometric_mean(&TaskFigures::flops);
  task.seconds = geometric_mean(&TaskFigures::seconds);
  task.gain = geometric_mean(&TaskFigures::gain);
  for (const TaskFigures& band : bands.subspan(1)) {
    task.trials += band.trials;
    task.failed += band.failed;
    task.wrong += band.wrong;
    task.prospect += band.prospect;
    task.exhausted = task.exhausted && band.exhausted;
    if (!task.schedule.empty() && !band.schedule.empty()) task.schedule += " " + band.schedule;
    if (task.error.empty()) task.error = band.error;
  }
  return task;
}

}  // namespace

std::vector<std::vector<Sizes>> timed_sizes(const Plan& plan, const JobOptions& options) {
  std::vector<std::vector<Sizes>> timed =
      sizes_of_tasks(plan, named_runs(plan, options), can_be_timed);
  const std::vector<std::vector<Sizes>> spread =
      sizes_of_tasks(plan, spread_of_runs(plan), can_be_timed);
  for (size_t task = 0; task < timed.size(); ++task) {
    timed[task] = timed[task].empty() ? thinned(spread[task], 2) : thinned(timed[task], 1);
    if (plan.tasks[task].workload.symbols().empty()) timed[task] = {Sizes{}};
    if (plan.tasks[task].use != Task::Use::Usual) timed[task].clear();
  }
  return timed;
}

int64_t weight_bytes(const Plan& plan) {
  std::set<Storage> seen;
  int64_t bytes = 0;
  for (const Call& call : plan.calls) {
    const std::vector<Operand>& operands = plan.tasks[call.task].workload.operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      const Storage& storage = call.operands[i].storage;
      if (storage.is_constant() && seen.insert(storage).second) {
        bytes += size_of(operands[i].tensor.type(), evaluate(operands[i].tensor.span()));
      }
    }
  }
  return bytes;
}

bool has_cold_weights(const Plan& plan, const Target& target) {
  // Activations and other programs want the last-level cache too.
  return weight_bytes(plan) > target.l3_bytes / 2;
}

std::vector<TuningTask> bands_to_tune(const Job& job) {
  const std::vector<std::vector<Sizes>> awkward =
      sizes_of_tasks(job.plan(), awkward_runs(job.plan()), can_be_timed);
  std::vector<TuningTask> bands;
  for (size_t i = 0; i < job.tasks().size(); ++i) {
    const TuningTask& task = job.tasks()[i];
    const size_t position = job.position_in_plan(i);
    const Scalars scalars = scalars_of(job.plan(), position);
    for (const Sizes& sizes : job.timed_sizes(position)) {
      TuningTask& band = bands.emplace_back(task);
      band.sizes = sizes;
      band.scalars = scalars;
      band.checked_sizes = thinned(awkward[position], 1);
      band.frequency = work_of(task.workload, task.sizes) / work_of(task.workload, sizes);
    }
  }
  return bands;
}

std::vector<TaskFigures> figures_by_task(const std::vector<TaskFigures>& bands) {
  std::vector<TaskFigures> tasks;
  for (auto first = bands.begin(); first != bands.end();) {
    const auto end = std::find_if(first, bands.end(),
                                  [&](const TaskFigures& band) { return band.key != first->key; });
    tasks.push_back(merged({first, end}));
    first = end;
  }
  return tasks;
}

}  // namespace hone
