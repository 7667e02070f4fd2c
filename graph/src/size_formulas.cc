#include <algorithm>
#include <map>

#include "hone/core/fail.h"
#include "hone/graph/plan.h"
#include "hone/ir/printer.h"

namespace hone {

program::Place to_place(const Storage& storage) {
  static const std::map<Storage::Kind, program::Space> spaces = {
      {Storage::Kind::Input, program::Space::Input},
      {Storage::Kind::Output, program::Space::Output},
      {Storage::Kind::Arena, program::Space::Arena}};
  if (storage.is_constant()) return {};
  return {spaces.at(storage.kind), static_cast<int64_t>(storage.index)};
}

SizeFormula to_formula(const Expr& expr, const Plan& plan) {
  using Op = SizeFormula::Op;
  static const std::map<BinaryOp, Op> operators = {
      {BinaryOp::Add, Op::Add}, {BinaryOp::Sub, Op::Sub}, {BinaryOp::Mul, Op::Mul},
      {BinaryOp::Div, Op::Div}, {BinaryOp::Mod, Op::Mod}, {BinaryOp::Min, Op::Min},
      {BinaryOp::Max, Op::Max}, {BinaryOp::And, Op::Min}, {BinaryOp::Or, Op::Max},
      {BinaryOp::Eq, Op::Eq},   {BinaryOp::Ne, Op::Ne},   {BinaryOp::Lt, Op::Lt},
      {BinaryOp::Le, Op::Le}};
  const auto part = [&](const Expr& operand) { return to_formula(operand, plan); };
  if (const auto value = expr.as_int()) return *value;
  if (const auto* node = expr.as<Binary>(); node != nullptr && operators.contains(node->op)) {
    return SizeFormula::binary(operators.at(node->op), part(node->a), part(node->b));
  }
  if (const auto* node = expr.as<Unary>(); node != nullptr && node->op == UnaryOp::Not) {
    return SizeFormula::binary(Op::Lt, part(node->a), 1);
  }
  if (const auto* node = expr.as<Select>()) {
    return SizeFormula::select(part(node->condition), part(node->if_true), part(node->if_false));
  }
  const std::optional<Var> symbol = Var::from(expr);
  if (!symbol || !plan.positions.contains(*symbol))
    fail<Bug>("the runtime cannot evaluate {}", expr);
  return SizeFormula::symbol(plan.positions.at(*symbol));
}

std::vector<SizeFormula> to_formulas(const std::vector<Expr>& exprs, const Plan& plan) {
  std::vector<SizeFormula> formulas;
  formulas.reserve(exprs.size());
  for (const Expr& expr : exprs) formulas.push_back(to_formula(expr, plan));
  return formulas;
}

std::vector<std::string> symbol_names(const Plan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.positions.size());
  for (const ModelSymbol& symbol : plan.symbols) names.push_back(symbol.var.name());
  std::ranges::copy(plan.program.computed, std::back_inserter(names));
  return names;
}

}  // namespace hone
