#include "fold.h"

#include <algorithm>
#include <cmath>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

double on_floats(UnaryOp op, double a) {
  switch (op) {
    case UnaryOp::Neg: return -a;
    case UnaryOp::Abs: return std::abs(a);
    case UnaryOp::Sqrt: return std::sqrt(a);
    case UnaryOp::Exp: return std::exp(a);
    case UnaryOp::Log: return std::log(a);
    case UnaryOp::Tanh: return std::tanh(a);
    case UnaryOp::Erf: return std::erf(a);
    case UnaryOp::Sin: return std::sin(a);
    case UnaryOp::Cos: return std::cos(a);
    case UnaryOp::Floor: return std::floor(a);
    case UnaryOp::Ceil: return std::ceil(a);
    case UnaryOp::Round: return std::nearbyint(a);
    default: fail<Bug>("not an operation on floats");
  }
}

double on_floats(BinaryOp op, double a, double b) {
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a - b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div: return a / b;
    case BinaryOp::Mod: return std::fmod(a, b);
    case BinaryOp::Min: return std::isnan(b) ? b : std::min(a, b);
    case BinaryOp::Max: return std::isnan(b) ? b : std::max(a, b);
    case BinaryOp::Pow: return std::pow(a, b);
    default: fail<Bug>("not an operation on floats");
  }
}

/// Wraps on overflow.
template <class Integer>
Integer on_integers(BinaryOp op, Integer a, Integer b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  // The most negative value divided by -1 would trap.
  const bool negates = std::is_signed_v<Integer> && y == ~uint64_t{0};
  switch (op) {
    case BinaryOp::Add: return static_cast<Integer>(x + y);
    case BinaryOp::Sub: return static_cast<Integer>(x - y);
    case BinaryOp::Mul: return static_cast<Integer>(x * y);
    case BinaryOp::Div:
      if (negates) return static_cast<Integer>(0 - x);
      return b == 0 ? 0 : a / b;
    case BinaryOp::Mod: return b == 0 || negates ? 0 : a % b;
    case BinaryOp::BitAnd: return a & b;
    case BinaryOp::BitOr: return a | b;
    case BinaryOp::BitXor: return a ^ b;
    case BinaryOp::ShiftLeft: return y < 64 ? static_cast<Integer>(x << y) : 0;
    case BinaryOp::ShiftRight: return y < 64 ? a >> y : a >> 63 >> 1;
    case BinaryOp::And:
    case BinaryOp::Min: return std::min(a, b);
    case BinaryOp::Or:
    case BinaryOp::Max: return std::max(a, b);
    default: fail<Bug>("not an operation on integers");
  }
}

int64_t on_indices(BinaryOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  switch (op) {
    case BinaryOp::Add: overflows = __builtin_add_overflow(a, b, &result); break;
    case BinaryOp::Sub: overflows = __builtin_sub_overflow(a, b, &result); break;
    case BinaryOp::Mul: overflows = __builtin_mul_overflow(a, b, &result); break;
    case BinaryOp::Div: return b == 0 || b == -1 ? on_integers(op, a, b) : floor_div(a, b);
    case BinaryOp::Mod: return b == 0 || b == -1 ? 0 : floor_mod(a, b);
    case BinaryOp::Checked:
      if (a < 0 || a >= b) fail("index {} is out of range for an extent of {}", a, b);
      return a;
    default: return on_integers(op, a, b);
  }
  require(!overflows, "index arithmetic on {} and {} overflows 64 bits", a, b);
  return result;
}

template <class Number>
bool holds(BinaryOp comparison, Number a, Number b) {
  if (comparison == BinaryOp::Eq) return a == b;
  if (comparison == BinaryOp::Ne) return a != b;
  return comparison == BinaryOp::Lt ? a < b : a <= b;
}

int64_t truth(bool value) { return value ? 1 : 0; }

}  // namespace

Scalar fold(UnaryOp op, DType type, Scalar a) {
  if (is_float(type)) return fit(on_floats(op, std::get<double>(a)), type);
  const int64_t value = std::get<int64_t>(a);
  if (op == UnaryOp::Not) return truth(value == 0);
  if (op == UnaryOp::Abs && (value >= 0 || is_unsigned(type))) return value;
  return fold(BinaryOp::Sub, type, int64_t{0}, a);
}

Scalar fold(BinaryOp op, DType type, Scalar a, Scalar b) {
  if (is_float(type)) {
    const double x = std::get<double>(a);
    const double y = std::get<double>(b);
    return is_comparison(op) ? truth(holds(op, x, y)) : fit(on_floats(op, x, y), type);
  }
  const int64_t x = std::get<int64_t>(a);
  const int64_t y = std::get<int64_t>(b);
  if (type == DType::U64) {
    const auto u = static_cast<uint64_t>(x);
    const auto v = static_cast<uint64_t>(y);
    return is_comparison(op) ? truth(holds(op, u, v)) : static_cast<int64_t>(on_integers(op, u, v));
  }
  if (is_comparison(op)) return truth(holds(op, x, y));
  return type == DType::Index ? on_indices(op, x, y) : fit(on_integers(op, x, y), type);
}

Scalar fold_cast(DType from, DType to, Scalar value) {
  if (from == DType::U64 && is_float(to) && std::get<int64_t>(value) < 0) {
    // Half of it is an int64. The bit that is lost stays as the last one, to break a tie.
    const auto bits = static_cast<uint64_t>(std::get<int64_t>(value));
    return 2 * to_double(fit(static_cast<int64_t>(bits >> 1 | (bits & 1)), to));
  }
  return fit(value, to);
}

}  // namespace hone
