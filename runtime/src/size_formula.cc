#include "hone/runtime/size_formula.h"

#include <algorithm>
#include <array>
#include <utility>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

int64_t apply(SizeFormula::Op op, int64_t a, int64_t b) {
  using enum SizeFormula::Op;
  int64_t result = 0;
  bool overflow = false;
  switch (op) {
    case Add: overflow = __builtin_add_overflow(a, b, &result); break;
    case Sub: overflow = __builtin_sub_overflow(a, b, &result); break;
    case Mul: overflow = __builtin_mul_overflow(a, b, &result); break;
    case Div:
    case Mod:
      if (b == 0) fail("these shapes make an extent divide by zero");
      overflow = a == INT64_MIN || b == INT64_MIN;
      if (!overflow) result = op == Div ? floor_div(a, b) : floor_mod(a % b, b);
      break;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Eq: return a == b ? 1 : 0;
    case Ne: return a != b ? 1 : 0;
    case Lt: return a < b ? 1 : 0;
    case Le: return a <= b ? 1 : 0;
    case Constant:
    case Symbol:
    case Select: fail<Bug>("this formula does not have two operands");
  }
  if (overflow) fail("these shapes are too large: a size does not fit in 64 bits");
  return result;
}

}  // namespace

SizeFormula::Operands::Operands(std::initializer_list<SizeFormula> items) : count_(items.size()) {
  const auto stored = std::make_shared<const std::vector<SizeFormula>>(items);
  items_ = {stored, stored->data()};
}

bool SizeFormula::Operands::operator==(const Operands& other) const {
  return std::ranges::equal(*this, other);
}

SizeFormula SizeFormula::symbol(int64_t position) {
  SizeFormula formula(position);
  formula.op = Op::Symbol;
  return formula;
}

SizeFormula SizeFormula::binary(Op op, SizeFormula left, SizeFormula right) {
  SizeFormula formula;
  formula.op = op;
  formula.operands = {std::move(left), std::move(right)};
  return formula;
}

SizeFormula SizeFormula::select(SizeFormula condition, SizeFormula if_true, SizeFormula if_false) {
  SizeFormula formula;
  formula.op = Op::Select;
  formula.operands = {std::move(condition), std::move(if_true), std::move(if_false)};
  return formula;
}

int64_t SizeFormula::evaluate(std::span<const int64_t> symbols) const {
  if (op == Op::Constant) return value;
  if (op == Op::Symbol) return symbols[value];
  const int64_t first = operands[0].evaluate(symbols);
  if (op == Op::Select) return operands[first != 0 ? 1 : 2].evaluate(symbols);
  return apply(op, first, operands[1].evaluate(symbols));
}

std::vector<int64_t> SizeFormula::symbols() const {
  if (op == Op::Symbol) return {value};
  std::vector<int64_t> found;
  for (const SizeFormula& operand : operands) {
    for (const int64_t symbol : operand.symbols()) {
      if (std::ranges::count(found, symbol) == 0) found.push_back(symbol);
    }
  }
  return found;
}

std::string SizeFormula::text(std::span<const std::string> names) const {
  if (op == Op::Constant) return std::to_string(value);
  if (op == Op::Symbol) return names[value];
  const auto is_function = [](Op which) {
    return which == Op::Min || which == Op::Max || which == Op::Select;
  };
  const auto part = [&](size_t position) {
    const SizeFormula& operand = operands[position];
    const bool is_clear = operand.operands.empty() || is_function(op) || is_function(operand.op) ||
                          (position == 0 && operand.op == op);
    return is_clear ? operand.text(names) : "(" + operand.text(names) + ")";
  };
  const std::string name(size_operator_names()[static_cast<size_t>(op)]);
  if (!is_function(op)) return part(0) + " " + name + " " + part(1);
  return name + "(" + part(0) + ", " + part(1) + (op == Op::Select ? ", " + part(2) : "") + ")";
}

std::span<const std::string_view> size_operator_names() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"", "symbol", "+", "-", "*", "/", "%", "min", "max", "==", "!=", "<", "<=", "select"});
  return names;
}

}  // namespace hone
