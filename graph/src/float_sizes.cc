#include "float_sizes.h"

#include <bit>
#include <cmath>

namespace hone {
namespace {

using AsWhole = std::function<std::optional<Expr>(const Expr&)>;

/// Constants such as 1.5 and 0.125 are exact. With a finer one, even small sizes would round.
constexpr int64_t finest_denominator = 64;
constexpr double largest_constant = 1 << 16;

/// A float that is exactly `top / bottom`, for a power of two.
struct Dyadic {
  Expr top;
  int64_t bottom = 1;
};

std::optional<Dyadic> dyadic_constant(double value) {
  if (!(std::abs(value) <= largest_constant)) return std::nullopt;
  for (int64_t bottom = 1; bottom <= finest_denominator; bottom *= 2) {
    const double top = value * static_cast<double>(bottom);
    if (top == std::floor(top)) return Dyadic{static_cast<int64_t>(top), bottom};
  }
  return std::nullopt;
}

/// Adds each numerator on the way to `tops`. The floats are exact while those fit their mantissas.
std::optional<Dyadic> as_dyadic(const Expr& real, const AsWhole& as_whole,
                                std::vector<Expr>& tops) {
  if (const auto* number = real.as<Constant>()) return dyadic_constant(to_double(number->value));
  if (const auto whole = as_whole(real)) return Dyadic{tops.emplace_back(*whole)};
  const auto* node = real.as<Binary>();
  if (node == nullptr) return std::nullopt;
  const std::optional<Dyadic> a = as_dyadic(node->a, as_whole, tops);
  const std::optional<Dyadic> b = as_dyadic(node->b, as_whole, tops);
  if (!a || !b) return std::nullopt;
  const auto exact = [&](const Expr& top, int64_t bottom) -> std::optional<Dyadic> {
    if (bottom > INT32_MAX) return std::nullopt;
    return Dyadic{tops.emplace_back(simplify(top)), bottom};
  };
  if (node->op == BinaryOp::Mul) return exact(a->top * b->top, a->bottom * b->bottom);
  if (node->op == BinaryOp::Div) {
    const int64_t divisor = b->top.as_int().value_or(0);
    if (divisor <= 0 || !std::has_single_bit(static_cast<uint64_t>(divisor))) return std::nullopt;
    return exact(a->top * b->bottom, a->bottom * divisor);
  }
  if (!is_additive(node->op) && node->op != BinaryOp::Min && node->op != BinaryOp::Max)
    return std::nullopt;
  const int64_t bottom = std::max(a->bottom, b->bottom);
  return exact(binary(node->op, a->top * (bottom / a->bottom), b->top * (bottom / b->bottom)),
               bottom);
}

}  // namespace

std::optional<Fraction> as_fraction(const Expr& real, const AsWhole& as_whole,
                                    Assumptions& assumptions) {
  if (real.type() != DType::F32 && real.type() != DType::F64) return std::nullopt;
  std::vector<Expr> tops;
  Fraction fraction;
  // A last quotient need not be exact: rounding cannot take it as far as the next whole number.
  if (const Binary* quotient = as_binary(real, BinaryOp::Div)) {
    const std::optional<Dyadic> a = as_dyadic(quotient->a, as_whole, tops);
    const std::optional<Dyadic> b = as_dyadic(quotient->b, as_whole, tops);
    if (!a || !b || !assumptions.knows_at_most(0, b->top) || b->top == 0) return std::nullopt;
    assumptions.assume_at_most(1, b->top);
    fraction = {tops.emplace_back(simplify(a->top * b->bottom)), b->top * a->bottom};
  } else if (const std::optional<Dyadic> exact = as_dyadic(real, as_whole, tops)) {
    fraction = {exact->top, exact->bottom};
  } else {
    return std::nullopt;
  }
  const int64_t largest = int64_t{1} << (real.type() == DType::F32 ? 24 : 53);
  for (const Expr& top : tops) {
    assumptions.assume_at_most(top, largest - 1);
    assumptions.assume_at_most(1 - largest, top);
  }
  return fraction;
}

}  // namespace hone
