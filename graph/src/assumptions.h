#pragma once
// What the model's symbols must satisfy for its shapes to make sense. Whatever is assumed here is
// checked when the model runs, so formulas may rely on it.
#include <unordered_map>
#include <unordered_set>

#include "formula.h"
#include "graph.h"
#include "hone/core/fail.h"
#include "hone/ir/simplify.h"
#include "knowledge.h"
#include "variants.h"

namespace hone {

/// Two extents must be equal, and are so at some sizes only. The importer assumes that they are,
/// and defines the node again.
struct Mismatch : Refusal {
  Mismatch(const std::string& message, Expr a, Expr b)
      : Refusal(message), a(std::move(a)), b(std::move(b)) {}
  Expr a, b;

  /// If they are to broadcast, and so need not be equal: the shape in which `b` lies, and where.
  struct Broadcast {
    Shape shape;
    size_t dim = 0;
    bool stretches_both = true;
  };
  std::optional<Broadcast> broadcast;
};

/// Refuses the node unless the extents are equal, or can be made so by an assumption.
template <class... Args>
void require_equal(const Expr& a, const Expr& b, fmt::format_string<const Args&...> message,
                   const Args&... args) {
  if (provably_equal(a, b)) return;
  require(!can_prove(not_equal(a, b)), message, args...);
  throw Mismatch(fmt::vformat(message, fmt::make_format_args(args...)), a, b);
}

/// The extent to which two broadcast.
struct Broadcast {
  Expr extent;
  /// Whether they are known to be equal. If not, one that is 1 must be stretched.
  bool are_equal = false;
};

class Assumptions {
 public:
  /// What holds only from some point of the program on, and until its branch or loop ends.
  struct State {
    Knowledge knowledge;
    /// Of the inputs' extents. They are checked before the variant starts.
    Limits input_limits;
    std::unordered_map<Expr, Var> names;
    /// For an extent that was found by broadcasting, those that stretch to it.
    std::unordered_map<Expr, std::vector<Expr>> covered;
    bool is_in_region = false;
  };
  State state;

  /// It adds checks to the graph's controls. The graph's symbols are those of the inputs' extents.
  Assumptions(Graph& graph, Variants& variants);

  [[nodiscard]] bool knows_at_most(const Expr& a, const Expr& b) const {
    return state.knowledge.is_at_most(a, b);
  }
  [[nodiscard]] Expr decided(const Expr& expr) const { return state.knowledge.decided(expr); }
  [[nodiscard]] std::optional<bool> truth_of(const Expr& condition) const {
    return state.knowledge.truth_of(condition);
  }
  /// Whether an extent has a value at this point, and not only within a region that has ended.
  [[nodiscard]] bool is_in_scope(const Expr& extent) const;
  /// Whether `expr` uses some extent, and not only values.
  [[nodiscard]] bool is_about_sizes(const Expr& expr) const;
  /// Whether `expr` follows from the shapes of the inputs alone.
  [[nodiscard]] bool is_from_shapes(const Expr& expr) const;

  // Each of these rules out some sizes, and refuses if that leaves none.
  void assume_at_most(const Expr& a, const Expr& b);
  /// `need` follows "node 'x' needs" in the message.
  void assume(const Expr& condition, const std::string& need);
  /// Learns nothing from it, so that no input's range takes it over and the message says why.
  void check(const Expr& condition, const std::string& need);
  /// Returns the one to use for both. If that gives an input's extent, it throws `NewPremise`.
  Expr assume_equal(const Expr& a, const Expr& b);

  /// Assumes what nearly always holds, and leaves the other sizes to a general variant. If this is
  /// one, it returns false, and the caller must handle them.
  [[nodiscard]] bool prefer_at_most(const Expr& a, const Expr& b);
  Broadcast broadcast(const Expr& a, const Expr& b);

  /// Whether `condition` holds, if that is known or is made so by splitting the variant in two.
  /// Unless that `is_needed`, it is done only where it costs no time in a run. May throw
  /// `NewPremise`.
  std::optional<bool> choose(const Expr& condition, bool is_needed);

  /// A symbol that a control is about to give its value.
  Var new_symbol(const std::string& name, Interval range = {});
  /// A symbol for `value`, which is computed once and between kernels.
  Expr named(const Expr& value);
  /// `size` as an extent: arithmetic on symbols, none of them negative, and not negative itself.
  Expr as_extent(const Expr& size);

 private:
  /// Whether every run of the variant gets here, unless it fails.
  [[nodiscard]] bool is_unconditional() const { return !state.is_in_region && answered_ == 0; }
  [[nodiscard]] std::string message_for(const std::string& need) const;
  bool prefers();
  Expr named(const Expr& value, Interval range);

  Graph& graph_;
  Variants& variants_;
  size_t answered_ = 0;
};

}  // namespace hone
