#include "hone/graph/call_sizes.h"

#include <algorithm>

#include "hone/ir/interpreter.h"

namespace hone {
namespace {

std::optional<Sizes> nearest_allowed(const Plan& plan, const std::vector<Var>& variables,
                                     Sizes wanted) {
  const auto is_allowed = [&](const Sizes& sizes) {
    return std::ranges::all_of(plan.conditions, [&](const ShapeCondition& condition) {
      return evaluate(condition.left, variables, sizes) ==
             evaluate(condition.right, variables, sizes);
    });
  };
  for (size_t i = 0; i < wanted.size(); ++i)
    wanted[i] = std::clamp(wanted[i], plan.symbols[i].limits.min, plan.symbols[i].limits.max);
  if (is_allowed(wanted)) return wanted;
  for (const int64_t reach : {4, 4096}) {
    std::vector<Interval> ranges;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Interval& limits = plan.symbols[i].limits;
      ranges.push_back({std::max(limits.min, wanted[i] / reach),
                        std::min(limits.max, std::max(4 * wanted[i], reach))});
    }
    const std::vector<Sizes> found = scattered_sizes(ranges, is_allowed);
    if (!found.empty()) return nearest_sizes(wanted, found);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::optional<Sizes>> sizes_of_calls(const Plan& plan, const Sizes& wanted) {
  std::vector<Var> variables;
  variables.reserve(plan.symbols.size());
  for (const ModelSymbol& symbol : plan.symbols) variables.push_back(symbol.var);
  const std::optional<Sizes> values = nearest_allowed(plan, variables, wanted);
  std::vector<std::optional<Sizes>> sizes(plan.calls.size());
  for (size_t i = 0; values && i < sizes.size(); ++i) {
    Sizes& own = sizes[i].emplace();
    for (const Expr& symbol : plan.calls[i].symbols)
      own.push_back(evaluate(symbol, variables, *values));
  }
  return sizes;
}

}  // namespace hone
