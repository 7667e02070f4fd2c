#include "hone/runtime/formula.h"

#include <algorithm>
#include <utility>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

int64_t apply(Formula::Op op, int64_t a, int64_t b) {
  using enum Formula::Op;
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
    case Constant:
    case Symbol: fail<Bug>("a constant or symbol has no operands");
  }
  if (overflow) fail("these shapes are too large: a size does not fit in 64 bits");
  return result;
}

}  // namespace

Formula Formula::symbol(int64_t position) {
  Formula formula(position);
  formula.op = Op::Symbol;
  return formula;
}

Formula Formula::binary(Op op, Formula left, Formula right) {
  Formula formula;
  formula.op = op;
  formula.operands.push_back(std::move(left));
  formula.operands.push_back(std::move(right));
  return formula;
}

int64_t Formula::evaluate(std::span<const int64_t> symbols) const {
  if (op == Op::Constant) return value;
  if (op == Op::Symbol) return symbols[value];
  return apply(op, operands[0].evaluate(symbols), operands[1].evaluate(symbols));
}

}  // namespace hone
