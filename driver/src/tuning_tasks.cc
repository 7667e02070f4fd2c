#include "tuning_tasks.h"

#include <algorithm>
#include <set>

#include "hone/driver/job.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// Whether `symbol` counts whole samples: it leads the shapes of inputs that hold more than a row
/// for each, and stands nowhere else.
bool is_batch(const Var& symbol, const Plan& plan) {
  bool leads = false;
  for (const TensorInfo& input : plan.inputs) {
    const Shape& shape = input.shape;
    if (shape.empty()) continue;
    const auto uses_it = [&](const Expr& extent) { return uses(extent, symbol); };
    if (std::any_of(shape.begin() + 1, shape.end(), uses_it)) return false;
    leads |= shape[0] == symbol && (shape.size() > 2 || (shape.size() == 2 && !shape[1].as_int()));
  }
  return leads;
}

std::vector<Var> variables_of(const std::vector<ModelSymbol>& symbols) {
  std::vector<Var> variables;
  variables.reserve(symbols.size());
  for (const ModelSymbol& symbol : symbols) variables.push_back(symbol.var);
  return variables;
}

/// The values that an extent takes as the model's symbols go through their tuning ranges.
/// Extents grow with the symbols, so the two ends are enough.
Interval tuning_range(const Expr& extent, const Plan& plan) {
  const std::vector<Var> variables = variables_of(plan.symbols);
  Sizes least;
  Sizes most;
  for (const ModelSymbol& symbol : plan.symbols) {
    const Interval range = tuned_sizes(symbol, plan);
    least.push_back(range.min);
    most.push_back(range.max);
  }
  const auto at = [&](const std::vector<int64_t>& sizes) {
    return Interval::point(std::max<int64_t>(1, evaluate(extent, variables, sizes)));
  };
  return hull(at(least), at(most));
}

/// Values of the model's symbols that meet its conditions: within the tuning ranges, if any do.
std::vector<Sizes> allowed_model_sizes(const Plan& plan) {
  constexpr int64_t wide_range = 4096;
  const std::vector<Var> variables = variables_of(plan.symbols);
  const auto meets_conditions = [&](const Sizes& sizes) {
    return std::ranges::all_of(plan.conditions, [&](const ShapeCondition& condition) {
      return evaluate(condition.left, variables, sizes) ==
             evaluate(condition.right, variables, sizes);
    });
  };
  std::vector<Interval> tuned;
  std::vector<Interval> wide;
  for (const ModelSymbol& symbol : plan.symbols) {
    tuned.push_back(tuned_sizes(symbol, plan));
    wide.push_back(
        {symbol.limits.min, std::min(symbol.limits.max, symbol.limits.min + wide_range)});
  }
  std::vector<Sizes> found = scattered_sizes(tuned, meets_conditions);
  return found.empty() ? scattered_sizes(wide, meets_conditions) : found;
}

/// Whether two of the call's symbols come from the same one of the model's.
bool has_related_symbols(const Call& call) {
  std::set<uint64_t> seen;
  for (const Expr& symbol : call.symbols) {
    for (const Var& variable : variables_in(symbol)) {
      if (!seen.insert(variable.id()).second) return true;
    }
  }
  return false;
}

/// Keeps each task whose symbols cannot vary freely to the sizes that its first call can meet.
void restrict_sizes(std::vector<TuningTask>& tasks, const Plan& plan) {
  if (plan.symbols.empty()) return;
  const std::vector<Var> variables = variables_of(plan.symbols);
  const std::vector<Sizes> model_sizes = allowed_model_sizes(plan);
  for (const Call& call : plan.calls) {
    std::vector<Sizes>& allowed = tasks[call.task].allowed_sizes;
    if (!allowed.empty() || call.symbols.empty()) continue;
    if (plan.conditions.empty() && !has_related_symbols(call)) continue;
    for (const Sizes& sizes : model_sizes) {
      Sizes& own = allowed.emplace_back();
      for (const Expr& symbol : call.symbols) own.push_back(evaluate(symbol, variables, sizes));
    }
  }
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
        bytes += size_of(operands[i].tensor.type(), evaluate(operands[i].tensor.span()));
      }
    }
  }
  return bytes;
}

}  // namespace

Interval tuned_sizes(const ModelSymbol& symbol, const Plan& plan) {
  const Interval& limits = symbol.limits;
  const int64_t count = is_batch(symbol.var, plan) ? 8 : 512;
  return symbol.range.value_or(Interval{limits.min, std::min(limits.max, limits.min + count - 1)});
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
      const Interval range = tuning_range(call.symbols[i], plan);
      if (i == ranges.size()) ranges.push_back(range);
      ranges[i] = hull(ranges[i], range);
    }
  }
  restrict_sizes(tasks, plan);
  return tasks;
}

}  // namespace hone
