#include "assumptions.h"

#include <algorithm>
#include <functional>

#include "evaluator.h"
#include "formula.h"
#include "hone/ir/printer.h"
#include "hone/ir/symbols.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

constexpr size_t max_extent_nodes = 256;

/// Each symbol that `zero == 0` gives by an exact division, the youngest first.
std::vector<Solution> solve(const Expr& zero) {
  std::vector<Solution> solutions;
  std::vector<Var> symbols = variables_in(zero);
  std::ranges::sort(symbols, std::greater{}, &Var::id);
  for (const Var& symbol : symbols) {
    const std::optional<Expr> factor = stride_of(zero, symbol);
    if (!factor) continue;
    const Expr rest = substitute(zero, {{symbol, 0}});
    for (const int sign : {1, -1}) {
      const Expr divisor = simplify(*factor * sign);
      if (divisor.range().min > 0 && provably_equal(rest % divisor, 0)) {
        solutions.push_back({symbol, simplify(rest * -sign / divisor)});
      }
    }
  }
  return solutions;
}

}  // namespace

Assumptions::Assumptions(Graph& graph, Variants& variants) : graph_(graph), variants_(variants) {
  for (const Var& symbol : graph.symbols) state.knowledge.add_symbol(symbol);
  state.input_limits = state.knowledge.limits();
}

bool Assumptions::is_in_scope(const Expr& extent) const {
  return std::ranges::all_of(
      variables_in(extent), [&](const Var& var) { return state.knowledge.limits().contains(var); });
}

bool Assumptions::is_about_sizes(const Expr& expr) const {
  return std::ranges::any_of(variables_in(expr), [&](const Var& var) {
    return state.knowledge.limits().contains(var) && var.range() != Interval{0, 1};
  });
}

bool Assumptions::is_from_shapes(const Expr& expr) const {
  return std::ranges::all_of(variables_in(expr),
                             [&](const Var& var) { return state.input_limits.contains(var); });
}

std::string Assumptions::message_for(const std::string& need) const {
  return fmt::format("node '{}' needs {}", graph_.origins.back().name, need);
}

void Assumptions::assume_at_most(const Expr& a, const Expr& b) {
  if (!knows_at_most(a, b)) assume(a <= b, fmt::format("{} <= {}", a, b));
}

void Assumptions::check(const Expr& condition, const std::string& need) {
  const std::optional<bool> known = state.knowledge.truth_of(condition);
  require(known != false, "it needs {}, which holds at no allowed size", need);
  if (!known) graph_.controls.push_back({control::Check{condition, message_for(need)}});
}

void Assumptions::assume(const Expr& condition, const std::string& need) {
  const std::optional<bool> known = state.knowledge.truth_of(condition);
  require(known != false, "it needs {}, which holds at no allowed size", need);
  if (known) return;
  state.knowledge.learn(condition);
  if (is_unconditional() && is_from_shapes(condition)) {
    for (const Var& symbol : variables_in(condition)) {
      state.input_limits[symbol] = state.knowledge.limits().at(symbol);
    }
    const Binary* test = as_binary(condition, BinaryOp::Le);
    if (test != nullptr && bounds(simplify(test->b - test->a), state.input_limits).min >= 0) return;
  }
  graph_.controls.push_back({control::Check{condition, message_for(need)}});
}

Expr Assumptions::assume_equal(const Expr& a, const Expr& b) {
  if (provably_equal(a, b)) return a;
  const std::string need = fmt::format("{} = {}", a, b);
  const Expr difference = simplify(a - b);
  if (is_unconditional() && is_from_shapes(difference) &&
      state.knowledge.truth_of(equal(a, b)) != false) {
    std::vector<Solution> solutions = solve(difference);
    // total = past + new is of more use than past = total - new.
    std::ranges::stable_sort(solutions, {},
                             [](const Solution& s) { return s.value.range().min < 0; });
    if (!solutions.empty()) {
      const Solution& solution = solutions.front();
      variants_.recipe().premises.push_back(
          {{equal(solution.symbol, solution.value), message_for(need)}, solution});
      throw NewPremise();
    }
  }
  // With the smaller, a kernel stays within its operands even where the condition fails.
  const bool is_b_smaller = knows_at_most(b, a) && !knows_at_most(a, b);
  assume(equal(a, b), need);
  if (a.as_int() || b.as_int()) return a.as_int() ? a : b;
  const auto plainness = [&](const Expr& side) {
    return std::pair(!is_from_shapes(side), node_count(side));
  };
  return is_b_smaller || plainness(b) < plainness(a) ? b : a;
}

bool Assumptions::prefers() {
  if (variants_.recipe().is_general) return false;
  variants_.has_preferences = true;
  return true;
}

bool Assumptions::prefer_at_most(const Expr& a, const Expr& b) {
  if (knows_at_most(a, b)) return true;
  if (knows_at_most(b + 1, a) || !prefers()) return false;
  assume_at_most(a, b);
  return true;
}

Broadcast Assumptions::broadcast(const Expr& a, const Expr& b) {
  const auto may_be_one = [&](const Expr& extent) {
    return state.knowledge.truth_of(equal(extent, 1)) != false;
  };
  const auto covers = [&](const Expr& extent, const Expr& other) {
    return std::ranges::count(state.covered[extent], other) > 0;
  };
  if (provably_equal(a, b)) return {a, true};
  if (covers(a, b)) return {a};
  if (covers(b, a)) return {b};
  const std::optional<bool> are_equal = state.knowledge.truth_of(equal(a, b));
  if (are_equal == true || (!may_be_one(a) && !may_be_one(b)) || (!are_equal && prefers())) {
    return {assume_equal(a, b), true};
  }
  assume(equal(a, b) || equal(a, 1) || equal(b, 1), fmt::format("{} and {} to broadcast", a, b));
  const Expr extent = !may_be_one(a)   ? a
                      : !may_be_one(b) ? b
                                       : named(select(equal(a, 1), b, a), {.min = 0});
  std::vector<Expr> covered = {a, b};
  for (const Expr& side : {a, b})
    std::ranges::copy(state.covered[side], std::back_inserter(covered));
  state.covered[extent] = std::move(covered);
  return {extent};
}

std::optional<bool> Assumptions::choose(const Expr& condition, bool is_needed) {
  if (const std::optional<bool> known = state.knowledge.truth_of(condition)) return known;
  if (state.is_in_region) return std::nullopt;
  const Recipe& recipe = variants_.recipe();
  const bool is_known_at_start =
      is_unconditional() && std::ranges::all_of(variables_in(condition), [&](const Var& symbol) {
        return is_from_shapes(symbol) || variants_.input_of(symbol);
      });
  const int most_forks = is_needed ? Variants::most_forks : Variants::most_optional_forks;
  if (is_known_at_start && recipe.forks < most_forks) {
    variants_.recipe().forks_on_sizes |= is_about_sizes(condition);
    variants_.fork_at_start(condition);
  }
  if (!is_needed || is_known_at_start) return std::nullopt;

  std::optional<int64_t> otherwise;
  if (answered_ == recipe.answers.size()) {
    if (recipe.forks >= most_forks) return std::nullopt;
    otherwise = variants_.fork_here();
  }
  const bool answer = recipe.answers[answered_++];
  graph_.controls.push_back({control::Check{answer ? condition : !condition, "", otherwise}});
  state.knowledge.learn(condition, answer);
  return answer;
}

Var Assumptions::new_symbol(const std::string& name, Interval range) {
  Var symbol = symbol_within(fmt::format("{}#{}", name, graph_.symbols.size()), range);
  graph_.symbols.push_back(symbol);
  state.knowledge.add_symbol(symbol);
  return symbol;
}

Expr Assumptions::named(const Expr& value) { return named(value, {}); }

Expr Assumptions::named(const Expr& value, Interval range) {
  Expr simplest = simplify(value);
  if (simplest.as_int()) return simplest;
  const auto known = state.names.find(simplest);
  if (known != state.names.end() && known->second.range() == range) return known->second;
  Var symbol = new_symbol("size", range);
  graph_.controls.push_back({control::Let{symbol, simplest}});
  state.names.insert_or_assign(simplest, symbol);
  return symbol;
}

Expr Assumptions::as_extent(const Expr& size) {
  Expr extent = simplify(size);
  if (extent.as_int()) return extent;
  require(is_size_formula(extent), "the extent {} is not integer arithmetic", extent);
  assume_at_most(0, extent);
  if (is_extent(extent) && node_count(extent) <= max_extent_nodes && !uses_values(extent)) {
    return extent;
  }
  assume(extent <= max_elements, fmt::format("an extent of at most 2^40, which {} is not", extent));
  return named(extent, {.min = 0});
}

}  // namespace hone
