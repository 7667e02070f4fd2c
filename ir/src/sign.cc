#include "sign.h"

#include <algorithm>

#include "divisors.h"
#include "hone/error.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Replaces one atom at a time by a bound on the side that can only make the value smaller.
class SignProver {
 public:
  bool proves(const Polynomial& value) {
    const Interval range = value.range();
    if (range.min >= 0) return true;
    if (range.max < 0 || steps_left_-- <= 0) return false;
    const auto choice = next_atom(value);
    if (!choice) return false;

    // value = rest + factor * atom, and the sign of the factor is known.
    Term factor = value.terms[choice->term];
    const Expr atom = factor.atoms[choice->atom];
    factor.atoms.erase(factor.atoms.begin() + static_cast<ptrdiff_t>(choice->atom));
    Polynomial rest = value;
    rest.terms.erase(rest.terms.begin() + static_cast<ptrdiff_t>(choice->term));
    const auto holds_with = [&](const Expr& bound, int64_t scale = 1) {
      Polynomial replaced = Polynomial::of(factor.to_expr() * bound);
      replaced.add(rest, scale);
      return proves(replaced);
    };

    const bool subtracted = factor.coefficient < 0;
    if (const auto var = Var::from(atom)) return holds_with(subtracted ? var->extent() - 1 : 0);
    const auto& [op, a, b] = *atom.as<Binary>();
    if (op == BinaryOp::Div) return holds_with(subtracted ? a : a - b + 1, b.range().min);
    if (op == BinaryOp::Mod || op == BinaryOp::Checked) return holds_with(subtracted ? b - 1 : 0);
    if ((op == BinaryOp::Min) == subtracted) return holds_with(a) || holds_with(b);
    return holds_with(a) && holds_with(b);
  }

 private:
  struct Position {
    size_t term, atom;
  };

  static bool has_bounds(const Expr& atom) {
    if (const auto var = Var::from(atom)) return !var->is_symbol();
    const auto* node = atom.as<Binary>();
    if (node == nullptr) return false;
    if (node->op == BinaryOp::Min || node->op == BinaryOp::Max) return true;
    const Interval& divisor = node->b.range();
    if (node->op == BinaryOp::Mod) return is_positive_divisor(divisor);
    return divisor.min > 0 && (node->op != BinaryOp::Div || divisor.is_point());
  }

  /// Compound atoms go first, then the youngest variable: its extent may use the older ones.
  static std::optional<Position> next_atom(const Polynomial& value) {
    std::optional<Position> best;
    for (size_t t = 0; t < value.terms.size(); ++t) {
      const std::vector<Expr>& atoms = value.terms[t].atoms;
      if (atoms.size() > 1 &&
          std::ranges::any_of(atoms, [](const Expr& atom) { return atom.range().min < 0; })) {
        continue;
      }
      for (size_t a = 0; a < atoms.size(); ++a) {
        if (!has_bounds(atoms[a])) continue;
        if (!best || compare(value.terms[best->term].atoms[best->atom], atoms[a]) < 0)
          best = {t, a};
      }
    }
    return best;
  }

  int steps_left_ = 24;
};

/// Intervals are exact for a sum of distinct variables with constant extents.
bool is_plain(const Polynomial& value) {
  return std::ranges::all_of(value.terms, [](const Term& term) {
    const auto var = Var::from(term.atoms.front());
    return term.atoms.size() == 1 && var && (var->is_symbol() || var->extent().as_int());
  });
}

/// A counter is below its extent, even if that is a quotient, which has only loose bounds.
bool is_room_of_counter(const Polynomial& value) {
  return std::ranges::any_of(value.terms, [&](const Term& term) {
    const auto var = Var::from(term.atoms.front());
    if (term.coefficient >= 0 || term.atoms.size() > 1 || !var || var->is_symbol() ||
        var->extent().as_int())
      return false;
    Polynomial at_last = value;
    at_last.add(Polynomial::of(simplify(var->extent()) - 1 - *var), term.coefficient);
    return at_last.range().min >= 0;
  });
}

}  // namespace

bool is_never_negative(const Polynomial& value) try {
  return is_plain(value) ? value.range().min >= 0
                         : is_room_of_counter(value) || SignProver().proves(value);
} catch (const Refusal&) {
  return false;  // a bound overflowed
}

bool is_at_most(const Polynomial& a, const Polynomial& b, int64_t gap) {
  Polynomial difference = b;
  difference.add(a, -1);
  difference.add(Term{-gap, {}});
  return is_never_negative(difference);
}

}  // namespace hone
