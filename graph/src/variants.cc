#include "variants.h"

#include <algorithm>

#include "graph.h"

namespace hone {

Recipe& Variants::add_sibling() {
  ++recipe().forks;
  Recipe& sibling = recipes.emplace_back(recipe());
  // A run reaches it only after these have passed.
  for (Premise& premise : sibling.premises) premise.check.otherwise.reset();
  return sibling;
}

void Variants::fork_at_start(const Expr& condition) {
  add_sibling().premises.push_back({{.holds = !condition}});
  recipe().premises.push_back({{.holds = condition, .otherwise = std::ssize(recipes) - 1}});
  throw NewPremise();
}

int64_t Variants::fork_here() {
  recipe().forks_on_sizes = true;
  add_sibling().answers.push_back(false);
  recipe().answers.push_back(true);
  return std::ssize(recipes) - 1;
}

std::optional<size_t> Variants::input_of(const Var& symbol) const {
  for (const auto& [input, symbols] : value_symbols) {
    if (std::ranges::count(symbols, symbol) > 0) return input;
  }
  return std::nullopt;
}

}  // namespace hone
