#include "division.h"

#include <algorithm>
#include <numeric>

#include "divisors.h"
#include "hone/core/arithmetic.h"
#include "sign.h"

namespace hone {
namespace {

Polynomial polynomial(Term term) {
  Polynomial result;
  result.add(std::move(term));
  return result;
}

std::optional<Term> exact_quotient(const Term& dividend, const Term& divisor) {
  if (dividend.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(dividend.atoms, divisor.atoms, precedes)) {
    return std::nullopt;
  }
  Term quotient{dividend.coefficient / divisor.coefficient, {}};
  std::ranges::set_difference(dividend.atoms, divisor.atoms, std::back_inserter(quotient.atoms),
                              precedes);
  return quotient;
}

Term common_factor(const Term& a, const Term& b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  std::ranges::set_intersection(a.atoms, b.atoms, std::back_inserter(common.atoms), precedes);
  return common;
}

/// Moves the multiples of `divisor` into the quotient. The remainder may still be out of range.
Division take_multiples(const Polynomial& dividend, const Term& divisor) {
  Division result;
  for (const Term& term : dividend.terms) {
    const auto quotient = exact_quotient(term, divisor);
    (quotient ? result.quotient : result.remainder).add(quotient.value_or(term));
  }
  const int64_t whole =
      divisor.atoms.empty() ? floor_div(dividend.constant, divisor.coefficient) : 0;
  result.quotient.add(Term{whole, {}});
  result.remainder.constant = dividend.constant - whole * divisor.coefficient;
  return result;
}

bool is_reduced(const Polynomial& remainder, const Polynomial& divisor) {
  return is_never_negative(remainder) && is_at_most(remainder, divisor, 1);
}

Division irreducible(const Polynomial& dividend, const Polynomial& divisor) {
  const Expr a = dividend.to_expr();
  const Expr b = divisor.to_expr();
  return {Polynomial::of(a / b), Polynomial::of(a % b)};
}

/// The `x op c` that `sum` consists of, apart from its constant, for a positive constant c.
const Binary* lone_atom(const Polynomial& sum, BinaryOp op) {
  if (sum.terms.size() != 1 || sum.terms[0].coefficient != 1 || sum.terms[0].atoms.size() != 1) {
    return nullptr;
  }
  const auto* node = sum.terms[0].atoms[0].as<Binary>();
  return node != nullptr && node->op == op && node->b.as_int() > 0 ? node : nullptr;
}

/// `sum` with x written as x / c * c + x % c, if it has both x and x / c, whose ranges are not
/// independent.
std::optional<Polynomial> in_digits(const Polynomial& sum) {
  for (const Term& high : sum.terms) {
    const Binary* node = as_binary(high.atoms.front(), BinaryOp::Div);
    if (node == nullptr || !(node->b.as_int() > 0)) continue;
    const auto whole = std::ranges::find(sum.terms, std::vector{node->a}, &Term::atoms);
    if (whole == sum.terms.end()) continue;
    Polynomial digits = sum;
    digits.add(Polynomial::of(high.atoms.front() * node->b + node->a % node->b - node->a),
               whole->coefficient);
    return digits;
  }
  return std::nullopt;
}

/// `dividend` has no term that is a multiple of `divisor`.
Division divide_rest(const Polynomial& dividend, const Term& divisor) {
  const Polynomial whole_divisor = polynomial(divisor);
  if (is_reduced(dividend, whole_divisor)) return {{}, dividend};
  if (const Interval range = dividend.range() / whole_divisor.range(); range.is_point()) {
    Division result{{{}, range.min}, dividend};
    result.remainder.add(whole_divisor, -range.min);
    return result;
  }

  // (x * g + y) / (g * h)  ->  x / h   for 0 <= y < g
  for (const Term& term : dividend.terms) {
    const Term common = common_factor(term, divisor);
    const auto cofactor = exact_quotient(divisor, common);
    if (!cofactor || (common.coefficient == 1 && common.atoms.empty())) continue;
    const auto [x, y] = take_multiples(dividend, common);
    if (!is_positive_divisor(polynomial(common).range()) || !is_reduced(y, polynomial(common)))
      continue;
    Division result = divide(x, polynomial(*cofactor));
    result.remainder = result.remainder * polynomial(common);
    result.remainder.add(y);
    return result;
  }

  if (const auto digits = in_digits(dividend)) {
    Division result = take_multiples(*digits, divisor);
    if (is_reduced(result.remainder, whole_divisor)) return result;
  }

  Division result = irreducible(dividend, whole_divisor);
  // (x / c + k) / d  ->  (x + k * c) / (c * d)
  if (const Binary* inner = lone_atom(dividend, BinaryOp::Div)) {
    result.quotient = divide(Polynomial::of(inner->a + inner->b * dividend.constant),
                             Polynomial::of(inner->b) * whole_divisor)
                          .quotient;
  }
  // (x % (c * d) + k) % d  ->  (x + k) % d
  const Binary* inner = lone_atom(dividend, BinaryOp::Mod);
  if (inner != nullptr && exact_quotient(Term{inner->b.range().min, {}}, divisor)) {
    result.remainder =
        divide(Polynomial::of(inner->a + dividend.constant), whole_divisor).remainder;
  }
  return result;
}

/// Long division by a sum such as n + 1, kept only if what is left is in range.
Division divide_by_sum(const Polynomial& dividend, const Polynomial& divisor) {
  const Term& leading = *std::ranges::max_element(
      divisor.terms, {}, [](const Term& term) { return term.atoms.size(); });
  Division result{take_multiples(dividend, leading).quotient, dividend};
  result.remainder.add(result.quotient * divisor, -1);
  return is_reduced(result.remainder, divisor) ? result : irreducible(dividend, divisor);
}

size_t count_divisions(const Polynomial& sum) {
  size_t count = 0;
  for (const Term& term : sum.terms) {
    count += std::ranges::count_if(term.atoms, [](const Expr& atom) {
      const auto* node = atom.as<Binary>();
      return node != nullptr && (node->op == BinaryOp::Div || node->op == BinaryOp::Mod);
    });
  }
  return count;
}

/// `sum` with some x % d written as x - x / d * d, if that leaves fewer divisions.
std::optional<Polynomial> expand_one_remainder(const Polynomial& sum) {
  for (const Term& term : sum.terms) {
    for (const Expr& atom : term.atoms) {
      const Binary* node = as_binary(atom, BinaryOp::Mod);
      if (node == nullptr || !is_positive_divisor(node->b.range())) continue;
      const Polynomial divisor = Polynomial::of(node->b);
      Polynomial change = Polynomial::of(node->a - atom);
      change.add(divide(Polynomial::of(node->a), divisor).quotient * divisor, -1);
      Polynomial expanded = sum;
      expanded.add(change * polynomial(exact_quotient(term, Term{1, {atom}}).value_or(Term{})));
      if (count_divisions(expanded) < count_divisions(sum)) return expanded;
    }
  }
  return std::nullopt;
}

}  // namespace

Division divide(const Polynomial& dividend, const Polynomial& divisor) {
  if (!is_positive_divisor(divisor.range())) return irreducible(dividend, divisor);
  if (divisor.terms.size() + static_cast<size_t>(divisor.constant != 0) > 1) {
    return divide_by_sum(dividend, divisor);
  }
  const Term single = divisor.terms.empty() ? Term{divisor.constant, {}} : divisor.terms[0];
  const Division multiples = take_multiples(dividend, single);
  Division result = divide_rest(multiples.remainder, single);
  result.quotient.add(multiples.quotient);
  return result;
}

void recombine_divisions(Polynomial& sum) {
  while (count_divisions(sum) > 1) {
    auto expanded = expand_one_remainder(sum);
    if (!expanded) return;
    sum = std::move(*expanded);
  }
}

}  // namespace hone
