// Inverse trigonometric functions, hyperbolic ones, and their kin.
#include "operators/elementary.h"

#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>

#include "operators/elementwise.h"

namespace hone {
namespace {

using std::numbers::pi;
using Coefficients = std::vector<double>;  // lowest power first

/// Beyond this, adding 1 to a square changes nothing, even in a double.
constexpr double large = 0x1p28;

Expr either(const Expr& x, const Expr& condition, double if_true, double if_false) {
  return select(condition, like(x, if_true), like(x, if_false));
}

/// `size` with the sign of `x`, which a zero keeps too.
Expr with_sign_of(const Expr& x, const Expr& size) {
  return select(x < like(x, 0), like(x, -1), select(x > like(x, 0), like(x, 1), x)) * size;
}

Expr polynomial(const Expr& x, const Coefficients& coefficients) {
  Expr sum = like(x, coefficients.back());
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1))
    sum = sum * x + like(x, coefficient);
  return sum;
}

/// The inverse factorials of `first`, `first + step`, ..., as far as they count in `type`.
Coefficients inverse_factorials(DType type, int first, int step) {
  const double negligible = type == DType::F64 ? 0x1p-56 : 0x1p-27;
  Coefficients terms;
  for (int n = first; 1 / std::tgamma(n + 1) > negligible; n += step)
    terms.push_back(1 / std::tgamma(n + 1));
  return terms;
}

/// atan(t) for t in [0, 1], from Gauss's continued fraction in z = t^2:
///   atan(t) = t / (1 + z / (3 + 4z / (5 + 9z / (7 + ...))))
/// The part from 3 on is multiplied out, so that it takes one division. Each level gains 2.5 bits.
Expr small_arctangent(const Expr& t) {
  const int levels = t.type() == DType::F64 ? 21 : 10;
  Coefficients above{2.0 * levels + 1};
  Coefficients below{1};
  for (int level = levels; level > 1; --level) {
    Coefficients next(below.size() + 1);
    for (size_t n = 0; n < above.size(); ++n) next[n] = (2 * level - 1) * above[n];
    for (size_t n = 0; n < below.size(); ++n) next[n + 1] += level * level * below[n];
    below = std::exchange(above, next);
  }
  const Expr z = square(t);
  // With the fraction as 1 + z * below / above, the rounding errors are those of a correction.
  Coefficients both = above;
  both.resize(below.size() + 1);
  for (size_t n = 0; n < below.size(); ++n) both[n + 1] += below[n];
  return t - t * z * (polynomial(z, below) / polynomial(z, both));
}

/// The angle of the point (x, y), neither of which is negative.
Expr angle_of(const Expr& x, const Expr& y) {
  const Expr is_steep = y > x;
  return either(x, is_steep, pi / 2, 0) +
         either(x, is_steep, -1, 1) * small_arctangent(minimum(x, y) / maximum(x, y));
}

/// sqrt(1 - x^2), without cancellation near 1.
Expr other_side(const Expr& x) { return root((like(x, 1) - x) * (like(x, 1) + x)); }

Expr arccosine(const Expr& x) {
  const Expr is_obtuse = x < like(x, 0);
  return either(x, is_obtuse, pi, 0) +
         either(x, is_obtuse, -1, 1) * angle_of(magnitude(x), other_side(x));
}

Expr arcsine(const Expr& x) { return with_sign_of(x, angle_of(other_side(x), magnitude(x))); }
Expr arctangent(const Expr& x) { return with_sign_of(x, angle_of(like(x, 1), magnitude(x))); }
Expr tangent(const Expr& x) { return unary(UnaryOp::Sin, x) / unary(UnaryOp::Cos, x); }

/// (exp(a) + sign * exp(-a)) / 2 for a >= 0, which is finite a little further than exp(a) is.
Expr mean_of_exponentials(const Expr& a, double sign) {
  const Expr is_far = a > like(a, 64);
  const Expr power = unary(UnaryOp::Exp, a * either(a, is_far, 0.5, 1));
  const Expr half = power * like(a, 0.5);
  return select(is_far, half * power, half + like(a, sign / 2) / power);
}

Expr hyperbolic_cosine(const Expr& x) { return mean_of_exponentials(magnitude(x), 1); }

Expr hyperbolic_sine(const Expr& x) {
  const Expr series = x + x * square(x) * polynomial(square(x), inverse_factorials(x.type(), 3, 2));
  return select(magnitude(x) < like(x, 1), series,
                with_sign_of(x, mean_of_exponentials(magnitude(x), -1)));
}

/// log(1 + `excess`), or log(2a) where `a` is so large that `excess` might overflow.
Expr area(const Expr& a, const Expr& excess) {
  const Expr is_large = a > like(a, large);
  return log_one_plus(select(is_large, a - like(a, 1), excess)) +
         either(a, is_large, std::numbers::ln2, 0);
}

Expr area_cosine(const Expr& x) {
  const Expr beyond = x - like(x, 1);
  return area(x, beyond + root(beyond) * root(x + like(x, 1)));
}

Expr area_sine(const Expr& x) {
  const Expr a = magnitude(x);
  const Expr one = like(x, 1);
  return with_sign_of(x, area(a, a + square(x) / (one + root(one + square(x)))));
}

Expr area_tangent(const Expr& x) {
  const Expr a = magnitude(x);
  return with_sign_of(x, log_one_plus((a + a) / (like(x, 1) - a)) * like(x, 0.5));
}

template <Expr (*formula)(const Expr&)>
Tensors define_function(const Node& node, GraphBuilder& graph) {
  return map_floats(node, graph, formula);
}

}  // namespace

Expr exp_minus_one(const Expr& x) {
  return select(magnitude(x) < like(x, 1),
                x * (like(x, 1) + x * polynomial(x, inverse_factorials(x.type(), 2, 1))),
                unary(UnaryOp::Exp, x) - like(x, 1));
}

/// The quotient makes up for what rounding 1 + x has lost.
Expr log_one_plus(const Expr& x) {
  const Expr sum = like(x, 1) + x;
  const Expr kept = sum - like(x, 1);
  return select(equal(sum, like(x, 1)) || equal(x, like(x, HUGE_VAL)), x,
                unary(UnaryOp::Log, sum) * (x / kept));
}

std::vector<Operator> elementary_operators() {
  return {
      {"Acos", define_function<arccosine>},
      {"Acosh", define_function<area_cosine>},
      {"Asin", define_function<arcsine>},
      {"Asinh", define_function<area_sine>},
      {"Atan", define_function<arctangent>},
      {"Atanh", define_function<area_tangent>},
      {"Cosh", define_function<hyperbolic_cosine>},
      {"Expm1", define_function<exp_minus_one>},
      {"Log1p", define_function<log_one_plus>},
      {"Sinh", define_function<hyperbolic_sine>},
      {"Tan", define_function<tangent>},
  };
}

}  // namespace hone
