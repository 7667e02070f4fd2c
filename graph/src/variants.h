// One model may be imported several times. Each *variant* is the whole model for the inputs that
// meet its premises, so that within it a branch is known, a rank is fixed, or two extents are one.
#pragma once
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control.h"

namespace hone {

/// A symbol follows from the others.
struct Solution {
  Var symbol;
  Expr value;
};

/// What a variant checks before it does anything else, and so knows from its first node on.
struct Premise {
  control::Check check;
  std::optional<Solution> solution;
};

/// Thrown when the variant has gained a premise. Its import then starts again.
struct NewPremise {};

/// All that makes one import of a model differ from another.
struct Recipe {
  std::vector<Premise> premises;
  /// To the questions about computed sizes, which cannot be premises, in the order of asking.
  std::vector<bool> answers;
  int forks = 0;
  /// Whether sizes may have been chosen at which the model makes no sense.
  bool forks_on_sizes = false;
  /// A usual variant assumes what is nearly always so, such as that the extents of a sum's terms
  /// are equal and not broadcast. A general one takes the inputs for which that fails.
  bool is_general = false;
};

/// The variants that are known so far, and the one that is being imported.
class Variants {
 public:
  /// There are two variants for each fork, so these bound their number.
  static constexpr int most_forks = 5;
  static constexpr int most_optional_forks = 3;

  std::deque<Recipe> recipes;
  size_t current = 0;
  /// Whether an import has assumed something that a general variant would not.
  bool has_preferences = false;

  Recipe& recipe() { return recipes[current]; }

  /// Goes on with the inputs for which `condition` holds, and leaves the others to a new variant.
  [[noreturn]] void fork_at_start(const Expr& condition);
  /// The same from here on. Returns the new variant.
  int64_t fork_here();

  /// The symbols for the elements of the small inputs, which are the same in every import.
  std::map<size_t, std::vector<Var>> value_symbols;
  /// The input whose element `symbol` is.
  [[nodiscard]] std::optional<size_t> input_of(const Var& symbol) const;

 private:
  Recipe& add_sibling();
};

}  // namespace hone
