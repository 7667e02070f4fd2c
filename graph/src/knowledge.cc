#include "knowledge.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "graph.h"
#include "hone/ir/simplify.h"
#include "hone/ir/symbols.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// The most recent slacks that a proof tries, so that a long model takes linear time.
constexpr size_t tried_slacks = 16;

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

}  // namespace

Interval bounds(const Expr& expr, const Limits& limits) {
  Substitution stand_ins;
  for (const Var& var : variables_in(expr)) {
    const auto found = limits.find(var);
    if (found == limits.end()) continue;
    const auto [min, max] = found->second;
    stand_ins.emplace(var, symbol_within("v", {min, std::min(max, max_elements)}));
  }
  return substitute(expr, stand_ins).range();
}

void Knowledge::add_symbol(const Var& symbol) {
  if (symbol.range().min >= 0) limits_.emplace(symbol, symbol.range());
}

bool Knowledge::is_at_most(const Expr& a, const Expr& b) const {
  if (a.as_int() && b.as_int()) return a.as_int() <= b.as_int();
  if (a.range().max <= b.range().min) return true;
  // Compared apart first, since the difference from an extreme constant would overflow.
  const Interval left = bounds(a, limits_);
  const Interval right = bounds(b, limits_);
  if (left.max <= right.min) return true;
  if (left.min > right.max) return false;
  const Expr gap = simplify(b - a);
  if (bounds(gap, limits_).min >= 0 || can_prove(a <= b)) return true;
  const std::span recent = std::span(slacks_).last(std::min(slacks_.size(), tried_slacks));
  return std::ranges::any_of(
      recent, [&](const Expr& slack) { return bounds(simplify(gap - slack), limits_).min >= 0; });
}

Expr Knowledge::decided(const Expr& expr) const {
  const auto* node = expr.as<Binary>();
  if (node == nullptr || node->a.type() != DType::Index) return expr;
  const auto& [op, a, b] = *node;
  const bool is_extremum = op == BinaryOp::Min || op == BinaryOp::Max;
  if (!is_extremum && !is_comparison(op)) return expr;
  if (!is_extremum) {
    const auto truth = truths_.find(simplify(expr));
    if (truth != truths_.end()) return boolean(truth->second);
  }
  const bool at_most = is_at_most(a, b);
  const bool at_least = is_at_most(b, a);
  if (!at_most && !at_least) return expr;
  if (is_extremum) return at_most == (op == BinaryOp::Min) ? a : b;
  if (at_most && at_least) return binary(op, 0, 0);
  // The comparison is decided if equality is impossible, or would give the same answer.
  const Expr apart = at_most ? binary(op, 0, 1) : binary(op, 1, 0);
  const bool differ = at_most ? is_at_most(a, b - 1) : is_at_most(b + 1, a);
  return differ || apart == binary(op, 0, 0) ? apart : expr;
}

std::optional<bool> Knowledge::truth_of(const Expr& condition) const {
  const Expr rest = rewrite(simplify(condition), [&](const Expr& part) {
    if (part.type() != DType::Bool) return part;
    const auto truth = truths_.find(part);
    return truth != truths_.end() ? boolean(truth->second) : decided(part);
  });
  return rest.as_int() ? std::optional(rest.as_int() != 0) : std::nullopt;
}

void Knowledge::learn(const Expr& condition, bool holds) {
  if (const auto* negation = condition.as<Unary>()) return learn(negation->a, !holds);
  truths_.emplace(simplify(condition), holds);
  const auto* node = condition.as<Binary>();
  if (node == nullptr) return;
  const auto& [op, a, b] = *node;
  if (op == (holds ? BinaryOp::And : BinaryOp::Or)) {
    learn(a, holds);
    learn(b, holds);
  }
  if (a.type() != DType::Index) return;
  if (op == BinaryOp::Le || op == BinaryOp::Lt) {
    const int64_t gap = (op == BinaryOp::Lt) == holds ? 1 : 0;
    return holds ? learn_at_most(a + gap, b) : learn_at_most(b + gap, a);
  }
  const bool are_equal = (op == BinaryOp::Eq) == holds;
  truths_.emplace(simplify(equal(a, b)), are_equal);
  truths_.emplace(simplify(not_equal(a, b)), !are_equal);
  if (are_equal) {
    learn_at_most(a, b);
    learn_at_most(b, a);
  } else if (is_at_most(a, b)) {
    learn_at_most(a + 1, b);
  } else if (is_at_most(b, a)) {
    learn_at_most(b + 1, a);
  }
}

void Knowledge::learn_at_most(const Expr& a, const Expr& b) {
  const Expr slack = simplify(b - a);
  const std::vector<Var> symbols = variables_in(slack);
  if (symbols.size() == 1 && limits_.contains(symbols.front())) narrow(symbols.front(), slack);
  if (!is_at_most(a, b)) slacks_.push_back(slack);
}

/// Cuts from both ends of the symbol's limits the values at which `slack` is surely negative.
void Knowledge::narrow(const Var& symbol, const Expr& slack) {
  Interval& limits = limits_.at(symbol);
  const auto fails = [&](int64_t min, int64_t max) {
    return bounds(slack, {{symbol, {min, max}}}).max < 0;
  };
  const int64_t last = std::min(limits.max, max_elements);
  limits.min = first_where(limits.min, last, [&](int64_t n) { return !fails(limits.min, n); });
  const int64_t end =
      first_where(limits.min + 1, last + 1, [&](int64_t n) { return fails(n, last); });
  if (end <= last) limits.max = end - 1;
}

}  // namespace hone
