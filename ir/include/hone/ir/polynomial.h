#pragma once
#include <vector>

#include "hone/ir/nodes.h"

namespace hone {

/// The order of atoms.
inline bool precedes(const Expr& a, const Expr& b) { return compare(a, b) < 0; }

/// A coefficient times a product of atoms: variables, divisions, minima, loads and the like.
struct Term {
  int64_t coefficient = 1;
  std::vector<Expr> atoms;  // sorted by `precedes`

  [[nodiscard]] Expr to_expr() const;
};

/// An Index expression as a sum of terms and a constant. It is the simplifier's normal form.
struct Polynomial {
  std::vector<Term> terms;  // sorted by their atoms, which differ; no coefficient is zero
  int64_t constant = 0;

  /// Multiplies out the sums and products at the top of `index`, leaving its atoms as they are.
  static Polynomial of(const Expr& index);

  /// Adds `scale` times `other`.
  void add(const Polynomial& other, int64_t scale = 1);
  void add(Term term);

  [[nodiscard]] Interval range() const;
  /// The constant comes last, so that neighbouring addresses share everything before it.
  [[nodiscard]] Expr to_expr() const;
};

Polynomial operator*(const Polynomial& a, const Polynomial& b);

}  // namespace hone
