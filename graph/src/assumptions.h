#pragma once
// What the model's symbols must satisfy for its shapes to make sense. Whatever is assumed here is
// checked when the model runs, so formulas may rely on it.
#include <unordered_set>

#include "formula.h"
#include "graph.h"
#include "hone/core/fail.h"
#include "hone/ir/simplify.h"

namespace hone {

/// Two extents must be equal, and are so at some sizes only. The importer assumes that they are,
/// and defines the node again.
struct Mismatch : Refusal {
  Mismatch(const std::string& message, Expr a, Expr b)
      : Refusal(message), a(std::move(a)), b(std::move(b)) {}
  Expr a, b;
};

/// Refuses the node unless the extents are equal, or can be made so by an assumption.
template <class... Args>
void require_equal(const Expr& a, const Expr& b, fmt::format_string<const Args&...> message,
                   const Args&... args) {
  if (provably_equal(a, b)) return;
  require(!can_prove(not_equal(a, b)), message, args...);
  throw Mismatch(fmt::vformat(message, fmt::make_format_args(args...)), a, b);
}

/// A symbol turns out to follow from the others. The import starts again without it.
struct DependentSymbol {
  Var symbol;
  Expr value;
};

class Assumptions {
 public:
  /// It narrows the limits of the graph's symbols, and adds to its conditions.
  explicit Assumptions(Graph& graph) : graph_(graph) {}

  /// Whether `a <= b` at every size that is allowed. False means "not known".
  [[nodiscard]] bool knows_at_most(const Expr& a, const Expr& b) const;
  /// `expr` without the comparison, minimum or maximum at its top, if the limits decide that.
  [[nodiscard]] Expr decided(const Expr& expr) const;

  /// Rules out the sizes at which `a > b`. Refuses if that leaves none.
  void assume_at_most(const Expr& a, const Expr& b);
  /// Rules out the sizes at which they differ, and returns the one to use for both. Refuses if that
  /// leaves none, and throws `DependentSymbol` if the equation gives a symbol.
  Expr assume_equal(const Expr& a, const Expr& b);

 private:
  [[nodiscard]] Interval bounds(const Expr& expr) const;
  void narrow(const Var& symbol, const Expr& slack);
  void record(const Expr& left, const Expr& right, const std::string& need);

  Graph& graph_;
  std::unordered_set<Expr> recorded_;
};

}  // namespace hone
