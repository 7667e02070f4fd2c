#include "hone/driver/job.h"

#include <set>

#include "hone/ir/interpreter.h"

namespace hone {
namespace {

/// The sizes at which a symbol is tuned.
Interval tuned_sizes(const ModelSymbol& symbol) {
  const Interval& limits = symbol.limits;
  return symbol.range.value_or(
      Interval{limits.min, std::min(limits.max, limits.min + default_tuned_sizes - 1)});
}

/// The values that an extent takes as the model's symbols go through their tuning ranges.
/// Extents grow with the symbols, so the two ends are enough.
Interval tuning_range(const Expr& extent, const std::vector<ModelSymbol>& symbols) {
  std::vector<Var> variables;
  std::vector<int64_t> least;
  std::vector<int64_t> most;
  for (const ModelSymbol& symbol : symbols) {
    const Interval range = tuned_sizes(symbol);
    variables.push_back(symbol.var);
    least.push_back(range.min);
    most.push_back(range.max);
  }
  const auto at = [&](const std::vector<int64_t>& sizes) {
    return Interval::point(std::max<int64_t>(1, evaluate(extent, variables, sizes)));
  };
  return hull(at(least), at(most));
}

/// The bytes of the distinct constants that one inference reads.
int64_t weight_bytes(const Plan& plan) {
  std::set<Storage> seen;
  int64_t bytes = 0;
  for (const Call& call : plan.calls) {
    const std::vector<Operand>& operands = plan.tasks[call.task].workload.operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      const Storage& storage = call.operands[i].storage;
      if (storage.is_constant() && seen.insert(storage).second) {
        bytes += evaluate(operands[i].tensor.span()) * size_of(operands[i].tensor.type());
      }
    }
  }
  return bytes;
}

std::vector<TuningTask> tuning_tasks(const Plan& plan, const Target& target) {
  // Activations and other programs want the last-level cache too.
  const bool cold = weight_bytes(plan) > target.l3_bytes / 2;
  std::vector<TuningTask> tasks;
  tasks.reserve(plan.tasks.size());
  for (const Task& task : plan.tasks) {
    tasks.push_back(
        {.workload = task.workload, .name = task.name, .uses = task.uses, .cold_weights = cold});
  }
  for (const Call& call : plan.calls) {
    std::vector<Interval>& ranges = tasks[call.task].ranges;
    for (size_t i = 0; i < call.symbols.size(); ++i) {
      const Interval range = tuning_range(call.symbols[i], plan.symbols);
      if (i == ranges.size()) ranges.push_back(range);
      ranges[i] = hull(ranges[i], range);
    }
  }
  return tasks;
}

}  // namespace

Job::Job(const std::filesystem::path& model, JobOptions options)
    : options_(std::move(options)),
      plan_(make_plan(model, options_.plan)),
      tasks_(tuning_tasks(plan_, options_.target)) {
  for (const ModelSymbol& symbol : plan_.symbols) {
    if (symbol.range) continue;
    const Interval sizes = tuned_sizes(symbol);
    options_.on_notice(fmt::format(
        "the extent '{}' stays symbolic, and schedules are chosen for {}..{}; --dim changes that",
        symbol.var.name(), sizes.min, sizes.max));
  }
}

void Job::check_stop() const {
  if (options_.stop != nullptr && *options_.stop) throw Interrupted();
}

std::string short_key(const std::string& key) { return key.substr(0, 12); }

}  // namespace hone
