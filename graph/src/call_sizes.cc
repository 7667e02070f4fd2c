#include "hone/graph/call_sizes.h"

#include <algorithm>

#include "hone/graph/rehearsal.h"

namespace hone {

std::vector<std::optional<Sizes>> sizes_of_calls(const Plan& plan, const Sizes& wanted) {
  std::vector<Interval> limits;
  std::ranges::transform(plan.symbols, std::back_inserter(limits), &ModelSymbol::limits);
  std::vector<std::optional<Sizes>> sizes(plan.calls.size());
  rehearse_calls(plan.program, limits, wanted, [&](int64_t call, std::span<const int64_t> symbols) {
    if (sizes[call]) return;
    Sizes& own = sizes[call].emplace();
    for (const Expr& symbol : plan.calls[call].symbols)
      own.push_back(to_formula(symbol, plan).evaluate(symbols));
  });
  return sizes;
}

}  // namespace hone
