#include "operators/wide_integers.h"

#include <bit>

namespace hone {
namespace {

Expr real(const Expr& x) { return cast(DType::F64, x); }
Expr power_of_two(DType type, int bits) { return constant(type, int64_t{1} << bits); }

Summation along(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  return [&](const ExprFunction& term) -> Formula {
    return rows.reduce(graph, Reducer::Sum, [&](const Indices& i) { return term(x(i)); });
  };
}

/// Digit `place` of `x` in base 2^`bits`, with the sign of `x`.
Expr digit(const Expr& x, int place, int bits) {
  Expr rest = cast(x.type() == DType::U64 ? DType::U64 : DType::I64, x);
  if (place > 0) rest = rest / power_of_two(rest.type(), place * bits);
  const bool is_first = (place + 1) * bits >= 8 * size_of(x.type());
  return cast(DType::I64, is_first ? rest : rest % power_of_two(rest.type(), bits));
}

Expr unsigned_magnitude(const Expr& x) {
  return cast(DType::U64, is_unsigned(x.type()) ? x : unary(UnaryOp::Abs, cast(DType::I64, x)));
}

/// The upper 64 bits of the square of a u64.
Expr upper_square(const Expr& x) {
  const auto two_to = std::bind_front(power_of_two, DType::U64);
  const Expr upper = x / two_to(32);
  const Expr lower = x % two_to(32);
  return square(upper) + (upper * lower + square(lower) / two_to(33)) / two_to(31);
}

/// `upper * 2^64 + lower - root^2`, rounded to a double. It must be less than 2^127 in magnitude.
Expr excess_over_square(const Expr& upper, const Expr& lower, const Expr& root) {
  // As a signed number, the lower half cannot cancel the upper one.
  const Expr low = cast(DType::I64, lower - square(root));
  const Expr high = upper - upper_square(root) - cast(DType::U64, lower < square(root)) +
                    cast(DType::U64, low < like(low, 0));
  return real(cast(DType::I64, high)) * constant(DType::F64, 0x1p64) + real(low);
}

}  // namespace

/// Sums each digit apart, in a base so small that no sum overflows, and then does long division.
Formula integer_mean(DType type, const Summation& sum_of, const Formula& count, const Expr& most,
                     Rounding rounding) {
  const auto terms =
      static_cast<uint64_t>(std::min(most.as_int().value_or(INT64_MAX), max_elements));
  const int bits = 62 - static_cast<int>(std::bit_width(terms));
  std::vector<Formula> sums;
  for (int place = static_cast<int>(8 * size_of(type) - 1) / bits; place >= 0; --place) {
    sums.push_back(sum_of([=](const Expr& x) { return digit(x, place, bits); }));
  }
  return [=](const Indices& i) {
    const Expr divisor = cast(DType::I64, count(i));
    const Expr base = power_of_two(DType::I64, bits);
    const Expr zero = like(base, 0);
    Expr quotient = zero;
    Expr rest = zero;
    for (const Formula& sum : sums) {
      const Expr dividend = rest * base + sum(i);
      quotient = quotient * base + dividend / divisor;
      rest = dividend % divisor;
    }
    if (is_unsigned(type)) return cast(type, quotient);
    const Expr floor = quotient - cast(DType::I64, rest < zero);
    if (rounding == Rounding::Down) return cast(type, floor);
    return cast(type, floor + cast(DType::I64, floor < zero && not_equal(rest, zero)));
  };
}

Tensor integer_mean(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  const auto count = [&](const Indices& /*i*/) { return rows.length(); };
  return graph.compute(rows.result_shape(), integer_mean(x.type(), along(graph, rows, x), count,
                                                         rows.length(), Rounding::TowardZero));
}

/// Sums the squares in 128 bits. The root of that as a double is then mended by a step of Newton's
/// method, which leaves it right or 1 too large.
Tensor integer_norm(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  const auto sum_of = [&](const ExprFunction& term) {
    return along(graph, rows,
                 x)([&](const Expr& value) { return term(unsigned_magnitude(value)); });
  };
  const Formula lower = sum_of(square);
  const Formula unwrapped = sum_of([](const Expr& value) { return real(square(value)); });
  const Formula uppers = sum_of(upper_square);
  const Shape shape = rows.result_shape();
  const Expr wrap = constant(DType::F64, 0x1p64);
  const Tensor upper = graph.compute(shape, [&](const Indices& i) {
    const Expr carry = unary(UnaryOp::Round, (unwrapped(i) - real(lower(i))) / wrap);
    return uppers(i) + cast(DType::U64, carry);
  });
  const Tensor guess = graph.compute(shape, [&](const Indices& i) {
    return cast(DType::U64, unary(UnaryOp::Sqrt, real(upper(i)) * wrap + real(lower(i))));
  });
  const Tensor root = graph.compute(shape, [&](const Indices& i) {
    const Expr slope = maximum(real(guess(i)), like(wrap, 1)) * like(wrap, 2);
    const Expr step = excess_over_square(upper(i), lower(i), guess(i)) / slope;
    return guess(i) + cast(DType::U64, cast(DType::I64, unary(UnaryOp::Round, step)));
  });
  return graph.compute(shape, [&](const Indices& i) {
    const Expr is_large = excess_over_square(upper(i), lower(i), root(i)) < like(wrap, 0);
    return cast(x.type(), root(i) - cast(DType::U64, is_large));
  });
}

/// The sum as an i64 is exact unless it wraps, and the sum of doubles is close when it does.
Tensor integer_log_sum(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  const Summation sum_of = along(graph, rows, x);
  const Formula wrapped = sum_of([](const Expr& value) { return cast(DType::I64, value); });
  const Formula rounded = sum_of(real);
  return graph.compute(rows.result_shape(), [&](const Indices& i) {
    const Expr fits = unary(UnaryOp::Abs, rounded(i)) < like(rounded(i), 0x1p62);
    return cast(x.type(), unary(UnaryOp::Log, select(fits, real(wrapped(i)), rounded(i))));
  });
}

/// Only the distances from each row's maximum pass through doubles, which have too few bits for it.
Tensor integer_log_sum_exp(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  Tensor most = rows.reduce(graph, Reducer::Max, x);
  if (rows.length().as_int() == 0) return most;
  const Tensor sum = rows.reduce(graph, Reducer::Sum, [&](const Indices& i) {
    return unary(UnaryOp::Exp,
                 -real(cast(DType::U64, most(rows.row_of(i))) - cast(DType::U64, x(i))));
  });
  return graph.compute(sum.shape(), [&](const Indices& i) {
    const Expr above = unary(UnaryOp::Log, sum(i));
    const Expr is_negative = above < -real(most(i));
    return most(i) + cast(x.type(), select(is_negative, unary(UnaryOp::Ceil, above), above));
  });
}

}  // namespace hone
