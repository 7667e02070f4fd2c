#include "hone/ir/polynomial.h"

#include <algorithm>

#include "hone/core/fail.h"

namespace hone {
namespace {

int64_t plus(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) fail<Refusal>("index arithmetic overflows 64 bits");
  return a;
}

int64_t times(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) fail<Refusal>("index arithmetic overflows 64 bits");
  return a;
}

void add_expression(Polynomial& sum, const Expr& index, int64_t scale) {
  if (const auto value = index.as_int()) {
    sum.constant = plus(sum.constant, times(*value, scale));
    return;
  }
  const auto* node = index.as<Binary>();
  if (node == nullptr || node->op > BinaryOp::Mul) {
    sum.add(Term{scale, {index}});
  } else if (node->op != BinaryOp::Mul) {
    add_expression(sum, node->a, scale);
    add_expression(sum, node->b, node->op == BinaryOp::Add ? scale : times(scale, -1));
  } else if (const auto factor = node->b.as_int()) {
    add_expression(sum, node->a, times(scale, *factor));
  } else {
    sum.add(Polynomial::of(node->a) * Polynomial::of(node->b), scale);
  }
}

Expr multiplied_out(const std::vector<Expr>& atoms, int64_t coefficient) {
  Expr result = 1;
  for (const Expr& atom : atoms) result = result * atom;
  return result * coefficient;
}

}  // namespace

Expr Term::to_expr() const { return multiplied_out(atoms, coefficient); }

Polynomial Polynomial::of(const Expr& index) {
  Polynomial sum;
  add_expression(sum, index, 1);
  return sum;
}

void Polynomial::add(const Polynomial& other, int64_t scale) {
  constant = plus(constant, times(other.constant, scale));
  for (const Term& term : other.terms) add(Term{times(term.coefficient, scale), term.atoms});
}

void Polynomial::add(Term term) {
  if (term.coefficient == 0) return;
  if (term.atoms.empty()) {
    constant = plus(constant, term.coefficient);
    return;
  }
  const auto place = std::ranges::lower_bound(terms, term, [](const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, precedes);
  });
  if (place == terms.end() || place->atoms != term.atoms) {
    terms.insert(place, std::move(term));
    return;
  }
  place->coefficient = plus(place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms.erase(place);
}

Interval Polynomial::range() const {
  Interval sum = Interval::point(constant);
  for (const Term& term : terms) {
    Interval range = Interval::point(term.coefficient);
    for (const Expr& atom : term.atoms) range = range * atom.range();
    sum = sum + range;
  }
  return sum;
}

Expr Polynomial::to_expr() const {
  // "7 - i" reads better than "0 - i + 7".
  const bool constant_leads = !terms.empty() && std::ranges::all_of(terms, [](const Term& term) {
    return term.coefficient < 0;
  });
  Expr sum = constant_leads ? constant : 0;
  for (const Term& term : terms) {
    if (term.coefficient > 0) sum = sum + term.to_expr();
  }
  for (const Term& term : terms) {
    if (term.coefficient < 0) sum = sum - multiplied_out(term.atoms, times(term.coefficient, -1));
  }
  if (constant_leads) return sum;
  return constant < 0 && !terms.empty() ? sum - times(constant, -1) : sum + constant;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  result.add(b, a.constant);
  for (const Term& x : a.terms) {
    result.add(Term{times(x.coefficient, b.constant), x.atoms});
    for (const Term& y : b.terms) {
      Term term{times(x.coefficient, y.coefficient), {}};
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms), precedes);
      result.add(std::move(term));
    }
  }
  return result;
}

}  // namespace hone
