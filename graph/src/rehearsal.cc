#include "hone/graph/rehearsal.h"

#include <algorithm>
#include <map>
#include <set>

#include "hone/core/fail.h"

namespace hone {
namespace {

using program::Step;
using program::Steps;

/// The branches and loops that a rehearsal must enter, with the answer that each needs.
using Route = std::map<const Step*, bool>;

/// The route to `steps`, and then those to each list of steps within.
void add_routes(const Steps& steps, const Route& route, std::vector<Route>& routes) {
  routes.push_back(route);
  const auto enter = [&](const Step& step, bool answer, const Steps& inner) {
    Route longer = route;
    longer.emplace(&step, answer);
    add_routes(inner, longer, routes);
  };
  for (const Step& step : steps) {
    if (const auto* loop = std::get_if<program::While>(&step)) enter(step, true, loop->body);
    if (const auto* branch = std::get_if<program::If>(&step)) {
      enter(step, true, branch->if_true);
      enter(step, false, branch->if_false);
    }
  }
}

/// Where a rehearsal stopped.
struct Obstacle {
  int steps_taken = 0;
  /// The chosen symbols on which the condition depends.
  std::set<int64_t> causes;
  /// The sides of the condition, if it is a comparison.
  int64_t left = 0, right = 0;
};

/// One rehearsal, for some choice of the extents and of the symbols that would be read.
class Walk {
 public:
  Walk(const Route& route, const Sizes& chosen, const CallObserver& observer)
      : route_(route), chosen_(chosen), symbols_(chosen), observer_(observer) {}

  std::optional<Obstacle> run(const Steps& steps) && {
    try {
      walk(steps);
    } catch (const Error&) {  // a size overflowed
      obstacle_ = Obstacle{steps_taken_};
    }
    return obstacle_;
  }

 private:
  void walk(const Steps& steps) {
    for (const Step& step : steps) {
      if (obstacle_) return;
      ++steps_taken_;
      if (const auto* check = std::get_if<program::Check>(&step)) {
        expect(check->holds, true);
      } else if (const auto* let = std::get_if<program::Let>(&step)) {
        symbols_[let->symbol] = let->value.evaluate(symbols_);
        causes_[let->symbol] = causes_of(let->value);
      } else if (const auto* read = std::get_if<program::Read>(&step)) {
        const int64_t value = chosen_[read->symbol];
        symbols_[read->symbol] =
            read->type == DType::Bool ? std::clamp<int64_t>(value, 0, 1) : value;
      } else if (const auto* output = std::get_if<program::Deliver>(&step)) {
        if (output->growth) symbols_[output->growth->spare] = 0;
      } else if (const auto* call = std::get_if<program::Call>(&step)) {
        if (observer_ && call->when.evaluate(symbols_) != 0) observer_(call->position, symbols_);
      } else if (const auto* branch = std::get_if<program::If>(&step)) {
        walk(answer(step, branch->condition) ? branch->if_true : branch->if_false);
      } else if (const auto* loop = std::get_if<program::While>(&step)) {
        if (answer(step, loop->condition)) walk(loop->body);
      }
    }
  }

  bool answer(const Step& step, const SizeFormula& condition) {
    if (route_.contains(&step)) expect(condition, route_.at(&step));
    return condition.evaluate(symbols_) != 0;
  }

  void expect(const SizeFormula& condition, bool wanted) {
    if ((condition.evaluate(symbols_) != 0) == wanted) return;
    obstacle_ = Obstacle{steps_taken_, causes_of(condition)};
    if (condition.operands.size() != 2) return;
    obstacle_->left = condition.operands[0].evaluate(symbols_);
    obstacle_->right = condition.operands[1].evaluate(symbols_);
  }

  [[nodiscard]] std::set<int64_t> causes_of(const SizeFormula& formula) const {
    std::set<int64_t> causes;
    for (const int64_t symbol : formula.symbols()) {
      const auto known = causes_.find(symbol);
      if (known == causes_.end()) causes.insert(symbol);
      if (known != causes_.end()) causes.insert(known->second.begin(), known->second.end());
    }
    return causes;
  }

  const Route& route_;
  const Sizes& chosen_;
  Sizes symbols_;
  const CallObserver& observer_;
  std::map<int64_t, std::set<int64_t>> causes_;  // of the symbols that were computed
  int steps_taken_ = 0;
  std::optional<Obstacle> obstacle_;
};

/// Other values for a symbol that is now `value`, the nearest first.
std::vector<int64_t> alternatives(int64_t value, const Obstacle& obstacle) {
  constexpr int64_t nearby = 64;
  constexpr int64_t largest = int64_t{1} << 24;
  const int64_t left = std::clamp(obstacle.left, -largest, largest);
  const int64_t right = std::clamp(obstacle.right, -largest, largest);
  std::vector<int64_t> values = {left, right, value + left - right, value + right - left};
  if (left > 0 && right > 0)
    values.insert(values.end(), {value * left / right, value * right / left});
  for (int64_t step = 0; step <= nearby; ++step)
    values.insert(values.end(), {step, value + step, value - step});
  for (int64_t power = 2 * nearby; power <= 64 * nearby; power *= 2) values.push_back(power);
  std::erase_if(values,
                [&](int64_t other) { return other < 0 || other == value || other > largest; });
  std::ranges::sort(values, {},
                    [&](int64_t other) { return std::pair(std::abs(other - value), other); });
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// Searches for a choice with which a variant's rehearsal takes a route to its end.
class Search {
 public:
  Search(const program::Program& program, const Steps& steps, const Route& route,
         const std::vector<Interval>& limits)
      : steps_(steps),
        route_(route),
        limits_(limits),
        count_(limits.size() + program.computed.size()) {}

  [[nodiscard]] std::optional<Sizes> near(Sizes wanted) const {
    constexpr int64_t least_guess = 64;
    int64_t guess = least_guess;
    for (size_t i = 0; i < wanted.size(); ++i) {
      guess = std::max(guess, wanted[i]);
      wanted[i] = std::clamp(wanted[i], limits_[i].min, limits_[i].max);
    }
    for (const int64_t read : {guess, int64_t{1}}) {
      Sizes chosen = wanted;
      chosen.resize(count_, read);
      if (repair(chosen)) return chosen;
    }
    return scattered_near(wanted);
  }

 private:
  [[nodiscard]] std::optional<Obstacle> obstacle_for(const Sizes& chosen) const {
    return Walk(route_, chosen, {}).run(steps_);
  }

  /// Gets past one obstacle after another, by changing one symbol for each.
  bool repair(Sizes& chosen) const {
    while (const std::optional<Obstacle> obstacle = obstacle_for(chosen)) {
      const auto gets_past = [&](int64_t symbol) { return change(chosen, symbol, *obstacle); };
      if (std::none_of(obstacle->causes.rbegin(), obstacle->causes.rend(), gets_past)) return false;
    }
    return true;
  }

  bool change(Sizes& chosen, int64_t symbol, const Obstacle& obstacle) const {
    const Interval limits = symbol < std::ssize(limits_) ? limits_[symbol] : Interval{};
    Sizes changed = chosen;
    for (const int64_t value : alternatives(chosen[symbol], obstacle)) {
      if (value < limits.min || value > limits.max) continue;
      changed[symbol] = value;
      const std::optional<Obstacle> next = obstacle_for(changed);
      if (next && next->steps_taken <= obstacle.steps_taken) continue;
      chosen = std::move(changed);
      return true;
    }
    return false;
  }

  /// For conditions that tie several extents together.
  [[nodiscard]] std::optional<Sizes> scattered_near(const Sizes& wanted) const {
    constexpr int64_t reach = 4096;
    std::vector<Interval> ranges;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const int64_t most = std::min(limits_[i].max, std::max(4 * wanted[i], reach));
      ranges.push_back({std::max(limits_[i].min, std::min<int64_t>(most, 1)), most});
      if (most == 0) return std::nullopt;
    }
    const auto whole = [&](Sizes sizes) {
      sizes.resize(count_, 1);
      return sizes;
    };
    const std::vector<Sizes> found =
        scattered_sizes(ranges, [&](const Sizes& sizes) { return !obstacle_for(whole(sizes)); });
    return found.empty() ? std::nullopt : std::optional(whole(nearest_sizes(wanted, found)));
  }

  const Steps& steps_;
  const Route& route_;
  const std::vector<Interval>& limits_;
  size_t count_;
};

}  // namespace

std::optional<Sizes> nearest_allowed(const program::Program& program,
                                     const std::vector<Interval>& limits, const Sizes& wanted) {
  for (const Steps& steps : program.variants) {
    std::optional<Sizes> found = Search(program, steps, {}, limits).near(wanted);
    if (!found) continue;
    found->resize(wanted.size());
    return found;
  }
  return std::nullopt;
}

void rehearse_calls(const program::Program& program, const std::vector<Interval>& limits,
                    const Sizes& wanted, const CallObserver& observer) {
  for (const Steps& steps : program.variants) {
    std::vector<Route> routes;
    add_routes(steps, {}, routes);
    for (const Route& route : routes) {
      const std::optional<Sizes> chosen = Search(program, steps, route, limits).near(wanted);
      if (chosen) Walk(route, *chosen, observer).run(steps);
      if (!chosen && route.empty()) break;
    }
  }
}

}  // namespace hone
