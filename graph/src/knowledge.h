#pragma once
#include <optional>
#include <unordered_map>
#include <vector>

#include "hone/expr.h"
#include "hone/ir/nodes.h"

namespace hone {

/// The values that some symbols can take. None is negative.
using Limits = std::unordered_map<Var, Interval>;

/// The values that `expr` can take within `limits`.
Interval bounds(const Expr& expr, const Limits& limits);

/// What is known of a model's symbols at one point of its program.
class Knowledge {
 public:
  void add_symbol(const Var& symbol);
  [[nodiscard]] const Limits& limits() const { return limits_; }

  /// Whether `a <= b` at every size that is allowed. False means "not known".
  [[nodiscard]] bool is_at_most(const Expr& a, const Expr& b) const;
  /// `expr` without the comparison, minimum or maximum at its top, if that is decided.
  [[nodiscard]] Expr decided(const Expr& expr) const;
  /// Whether `condition` holds, if that is known.
  [[nodiscard]] std::optional<bool> truth_of(const Expr& condition) const;

  void learn(const Expr& condition, bool holds = true);

 private:
  void learn_at_most(const Expr& a, const Expr& b);
  void narrow(const Var& symbol, const Expr& slack);

  Limits limits_;
  std::unordered_map<Expr, bool> truths_;
  /// What is never negative, although the limits do not show it.
  std::vector<Expr> slacks_;
};

}  // namespace hone
