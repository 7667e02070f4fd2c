#include "hone/ir/simplify.h"

#include "division.h"
#include "hone/ir/polynomial.h"
#include "hone/ir/traverse.h"
#include "sign.h"

namespace hone {
namespace {

Polynomial normal_form(const Expr& index);

/// Whether the comparison always or never holds, if that can be told.
std::optional<bool> decide(BinaryOp comparison, const Polynomial& a, const Polynomial& b) {
  if (comparison == BinaryOp::Lt || comparison == BinaryOp::Le) {
    const int64_t gap = comparison == BinaryOp::Lt ? 1 : 0;
    if (is_at_most(a, b, gap)) return true;
    if (is_at_most(b, a, 1 - gap)) return false;
  } else if (is_at_most(a, b) && is_at_most(b, a)) {
    return comparison == BinaryOp::Eq;
  } else if (is_at_most(a, b, 1) || is_at_most(b, a, 1)) {
    return comparison == BinaryOp::Ne;
  }
  return std::nullopt;
}

Polynomial extremum(BinaryOp op, const Polynomial& a, const Polynomial& b) {
  if (is_at_most(a, b)) return op == BinaryOp::Min ? a : b;
  if (is_at_most(b, a)) return op == BinaryOp::Min ? b : a;
  const Expr x = a.to_expr();
  const Expr y = b.to_expr();
  return Polynomial::of(compare(x, y) < 0 ? binary(op, x, y) : binary(op, y, x));
}

Polynomial normal_form(const Binary& node) {
  Polynomial a = normal_form(node.a);
  const Polynomial b = normal_form(node.b);
  if (node.op == BinaryOp::Add || node.op == BinaryOp::Sub) {
    a.add(b, node.op == BinaryOp::Add ? 1 : -1);
    return a;
  }
  if (node.op == BinaryOp::Mul) return a * b;
  recombine_divisions(a);
  if (node.op == BinaryOp::Div) return divide(a, b).quotient;
  if (node.op == BinaryOp::Mod) return divide(a, b).remainder;
  if (node.op == BinaryOp::Min || node.op == BinaryOp::Max) return extremum(node.op, a, b);
  if (node.op == BinaryOp::Checked && is_never_negative(a) && is_at_most(a, b, 1)) return a;
  return Polynomial::of(binary(node.op, a.to_expr(), b.to_expr()));
}

Polynomial normal_form(const Expr& index) {
  if (index.range().is_point()) return {{}, index.range().min};
  if (const auto* node = index.as<Binary>()) return normal_form(*node);
  if (index.as<Variable>() != nullptr) return {{Term{1, {index}}}, 0};
  return Polynomial::of(map_children(index, simplify));
}

Expr simplify_comparison(const Binary& node) {
  const Polynomial a = normal_form(node.a);
  const Polynomial b = normal_form(node.b);
  if (const auto known = decide(node.op, a, b)) return boolean(*known);
  return binary(node.op, a.to_expr(), b.to_expr());
}

/// select(a, select(b, x, y), y)  ->  select(a && b, x, y), unless `a` guards a load in `b`
Expr merged_select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const auto* inner = if_true.as<Select>();
  if (inner == nullptr || inner->if_false != if_false || !loads_in(inner->condition).empty()) {
    return select(condition, if_true, if_false);
  }
  return select(condition && inner->condition, inner->if_true, if_false);
}

}  // namespace

Expr simplify(const Expr& expr) {
  if (expr.as<Constant>() != nullptr) return expr;
  if (expr.type() == DType::Index) {
    Polynomial sum = normal_form(expr);
    recombine_divisions(sum);
    return sum.to_expr();
  }
  if (const auto* node = expr.as<Binary>(); node != nullptr && node->a.type() == DType::Index) {
    return simplify_comparison(*node);
  }
  if (const auto* choice = expr.as<Select>()) {
    // The side not taken may be nonsense, such as a load from an empty tensor.
    const Expr condition = simplify(choice->condition);
    if (const auto known = condition.as_int()) {
      return simplify(*known != 0 ? choice->if_true : choice->if_false);
    }
    return merged_select(condition, simplify(choice->if_true), simplify(choice->if_false));
  }
  return map_children(expr, simplify);
}

bool can_prove(const Expr& condition) { return simplify(condition).as_int() == 1; }

Expr may_hold(const Expr& condition, const std::vector<std::pair<Var, Span>>& spans) {
  const auto* node = condition.as<Binary>();
  if (node != nullptr && node->op == BinaryOp::And)
    return may_hold(node->a, spans) && may_hold(node->b, spans);
  if (node == nullptr || (node->op != BinaryOp::Lt && node->op != BinaryOp::Le) ||
      node->a.type() != DType::Index || !loads_in(condition).empty())
    return boolean(true);
  // The comparison comes nearest to holding at one end of each span.
  Substitution corner;
  for (const auto& [var, span] : spans) {
    const std::optional<int64_t> stride = constant_stride(node->b - node->a, var);
    if (!stride) return boolean(true);
    corner.emplace(var, *stride > 0 ? span.min + span.extent - 1 : span.min);
  }
  return simplify(substitute(condition, corner));
}

std::optional<Expr> stride_of(const Expr& index, const Var& var) {
  Polynomial stride;
  for (Term& term : Polynomial::of(index).terms) {
    const size_t degree = std::erase(term.atoms, var);
    for (const Expr& atom : term.atoms) {
      if (uses(atom, var)) return std::nullopt;
    }
    if (degree > 1) return std::nullopt;
    if (degree == 1) stride.add(std::move(term));
  }
  return stride.to_expr();
}

std::optional<int64_t> constant_stride(const Expr& index, const Var& var) {
  const std::optional<Expr> stride = stride_of(index, var);
  return stride ? stride->as_int() : std::nullopt;
}

}  // namespace hone
