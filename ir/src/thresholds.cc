#include "hone/ir/thresholds.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hone {
namespace {

/// What of a value decides on which side of a threshold something falls.
enum class Stake : uint8_t { Nothing, Sign, Value };

std::optional<double> number(const Expr& expr) {
  const auto* literal = expr.as<Constant>();
  return literal != nullptr ? std::optional(to_double(literal->value)) : std::nullopt;
}

/// Tests for NaN and infinity are left out, since rounding does not sway them.
const Binary* as_threshold(const Expr& expr) {
  const auto* test = expr.as<Binary>();
  if (test == nullptr || !is_comparison(test->op) || !is_float(test->a.type())) return nullptr;
  const auto is_finite = [](const Expr& side) { return std::isfinite(number(side).value_or(0)); };
  return test->a != test->b && is_finite(test->a) && is_finite(test->b) ? test : nullptr;
}

/// Whether the two sides meet where the choice turns, as in LeakyRelu, or the choice only keeps a
/// division from zero.
bool is_seamless(const Select& choice, const Binary& test) {
  const bool limit_first = number(test.a).has_value();
  const Expr& tested = limit_first ? test.b : test.a;
  const Expr& limit = limit_first ? test.a : test.b;
  std::vector<Expr> loads;
  const ExprFunction at_limit = [&](const Expr& expr) -> Expr {
    if (expr == tested) return limit;
    if (expr.as<Load>() == nullptr) return map_children(expr, at_limit);
    // Each other load gets a value of its own, which no formula is likely to hold.
    const auto position = std::ranges::find(loads, expr) - loads.begin();
    if (position == std::ssize(loads)) loads.push_back(expr);
    return constant(expr.type(), std::numbers::pi + static_cast<double>(position));
  };
  const std::optional<double> a = number(at_limit(choice.if_true));
  const std::optional<double> b = number(at_limit(choice.if_false));
  return a && b && (*a == *b || (test.op == BinaryOp::Eq && !std::isfinite(*b)));
}

bool is_never_below_zero(const Expr& expr) {
  if (const auto* node = expr.as<Unary>())
    return node->op == UnaryOp::Abs || node->op == UnaryOp::Exp;
  const auto* node = expr.as<Binary>();
  if (node == nullptr) return false;
  if (node->op == BinaryOp::Max) return number(node->a) >= 0.0 || number(node->b) >= 0.0;
  return node->op == BinaryOp::Mul && node->a == node->b;
}

/// What is at stake in the operands of `expr`, given what is in `expr`.
Stake stake_within(const Expr& expr, Stake stake) {
  const bool takes_remainder = as_binary(expr, BinaryOp::Mod) != nullptr;
  if (rounds_to_whole(expr) || takes_remainder || as_threshold(expr) != nullptr)
    return Stake::Value;
  if (!is_float(expr.type()) || (stake == Stake::Sign && is_never_below_zero(expr)))
    return Stake::Nothing;
  const auto* function = expr.as<Unary>();
  const bool ends_at_zero = function != nullptr
                                ? function->op == UnaryOp::Sqrt || function->op == UnaryOp::Log
                                : as_binary(expr, BinaryOp::Pow) != nullptr;
  return ends_at_zero ? std::max(stake, Stake::Sign) : stake;
}

void follow(const Expr& expr, Stake stake, std::unordered_map<Tensor, Stake>& stakes) {
  if (const auto* load = expr.as<Load>()) {
    Stake& known = stakes[load->tensor];
    if (is_float(expr.type())) known = std::max(known, stake);
    stake = Stake::Nothing;
  }
  const auto* choice = expr.as<Select>();
  const Binary* test = choice != nullptr ? as_threshold(choice->condition) : nullptr;
  if (test != nullptr && is_seamless(*choice, *test)) {
    for (const Expr& part : {test->a, test->b, choice->if_true, choice->if_false})
      follow(part, stake, stakes);
    return;
  }
  stake = stake_within(expr, stake);
  for_each_child(expr, [&](const Expr& child) { follow(child, stake, stakes); });
}

}  // namespace

std::unordered_set<Tensor> before_thresholds(const std::vector<Stage>& stages) {
  std::unordered_map<Tensor, Stake> stakes;
  for (size_t i = stages.size(); i-- > 0;) {
    // A combiner of the user's own may compare its terms.
    follow(stages[i].value, stages[i].combiner ? Stake::Value : stakes[stages[i].tensor], stakes);
  }
  std::unordered_set<Tensor> found;
  for (const auto& [tensor, stake] : stakes) {
    if (stake != Stake::Nothing) found.insert(tensor);
  }
  return found;
}

}  // namespace hone
