#include "assumptions.h"

#include <algorithm>
#include <numeric>

#include "hone/ir/printer.h"

namespace hone {
namespace {

/// An expression that takes just the values in `range`.
Expr anywhere_in(const Interval& range) {
  return Var("v", std::min(range.max, max_elements) - range.min + 1) + range.min;
}

/// The first value in [low, high) at which `holds`, which stays true from there on; else `high`.
int64_t first_where(int64_t low, int64_t high, const std::function<bool(int64_t)>& holds) {
  while (low < high) {
    const int64_t middle = std::midpoint(low, high);
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// The youngest symbol that `zero == 0` gives by an exact division.
std::optional<DependentSymbol> solve(const Expr& zero) {
  std::vector<Var> symbols = variables_in(zero);
  std::ranges::sort(symbols, std::greater{}, &Var::id);
  for (const Var& symbol : symbols) {
    const std::optional<Expr> factor = stride_of(zero, symbol);
    if (!factor) continue;
    const Expr rest = substitute(zero, {{symbol, 0}});
    for (const int sign : {1, -1}) {
      const Expr divisor = simplify(*factor * sign);
      if (divisor.range().min > 0 && provably_equal(rest % divisor, 0)) {
        return DependentSymbol{symbol, simplify(rest * -sign / divisor)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Interval Assumptions::bounds(const Expr& expr) const {
  Substitution stand_ins;
  for (const Var& var : variables_in(expr)) {
    const auto symbol = std::ranges::find(graph_.symbols, var, &ModelSymbol::var);
    if (symbol != graph_.symbols.end()) stand_ins.emplace(var, anywhere_in(symbol->limits));
  }
  return substitute(expr, stand_ins).range();
}

bool Assumptions::knows_at_most(const Expr& a, const Expr& b) const {
  if (a.as_int() && b.as_int()) return a.as_int() <= b.as_int();
  if (a.range().max <= b.range().min) return true;
  // Compared apart first, since the difference from an extreme constant would overflow.
  const Interval left = bounds(a);
  const Interval right = bounds(b);
  if (left.max <= right.min) return true;
  return left.min <= right.max && (bounds(simplify(b - a)).min >= 0 || can_prove(a <= b));
}

Expr Assumptions::decided(const Expr& expr) const {
  const auto* node = expr.as<Binary>();
  if (node == nullptr || node->a.type() != DType::Index) return expr;
  const auto& [op, a, b] = *node;
  const bool is_extremum = op == BinaryOp::Min || op == BinaryOp::Max;
  if (!is_extremum && !is_comparison(op)) return expr;
  const bool at_most = knows_at_most(a, b);
  const bool at_least = knows_at_most(b, a);
  if (!at_most && !at_least) return expr;
  if (is_extremum) return at_most == (op == BinaryOp::Min) ? a : b;
  if (at_most && at_least) return binary(op, 0, 0);
  // The comparison is decided if equality is impossible, or would give the same answer.
  const Expr apart = at_most ? binary(op, 0, 1) : binary(op, 1, 0);
  const bool differ = at_most ? knows_at_most(a, b - 1) : knows_at_most(b + 1, a);
  return differ || apart == binary(op, 0, 0) ? apart : expr;
}

void Assumptions::assume_at_most(const Expr& a, const Expr& b) {
  if (knows_at_most(a, b)) return;
  const Expr slack = simplify(b - a);
  require(!knows_at_most(slack, -1), "it needs {} <= {}, which holds at no allowed size", a, b);
  if (const std::vector<Var> symbols = variables_in(slack); symbols.size() == 1) {
    narrow(symbols.front(), slack);
    if (knows_at_most(a, b)) return;
  }
  record(a, minimum(a, b), fmt::format("{} <= {}", a, b));
}

Expr Assumptions::assume_equal(const Expr& a, const Expr& b) {
  if (provably_equal(a, b)) return a;
  const Expr difference = simplify(a - b);
  require(!knows_at_most(difference, -1) && !knows_at_most(1, difference),
          "it needs {} = {}, which holds at no allowed size", a, b);
  if (std::optional<DependentSymbol> dependent = solve(difference)) throw std::move(*dependent);
  if (const std::vector<Var> symbols = variables_in(difference); symbols.size() == 1) {
    narrow(symbols.front(), difference);
    narrow(symbols.front(), simplify(-difference));
  }
  record(a, b, fmt::format("{} = {}", a, b));
  // With the smaller, a kernel stays within its operands even where the condition fails.
  return knows_at_most(b, a) ? b : a;
}

/// Cuts from both ends of the symbol's limits the values at which `slack` is surely negative.
void Assumptions::narrow(const Var& symbol, const Expr& slack) {
  Interval& limits = std::ranges::find(graph_.symbols, symbol, &ModelSymbol::var)->limits;
  const auto fails = [&](int64_t min, int64_t max) {
    return substitute(slack, {{symbol, anywhere_in({min, max})}}).range().max < 0;
  };
  const int64_t last = std::min(limits.max, max_elements);
  limits.min = first_where(limits.min, last, [&](int64_t n) { return !fails(limits.min, n); });
  const int64_t end =
      first_where(limits.min + 1, last + 1, [&](int64_t n) { return fails(n, last); });
  if (end <= last) limits.max = end - 1;
}

void Assumptions::record(const Expr& left, const Expr& right, const std::string& need) {
  if (!recorded_.insert(equal(left, right)).second) return;
  graph_.conditions.push_back(
      {left, right, fmt::format("node '{}' needs {}", graph_.origins.back().name, need)});
}

}  // namespace hone
