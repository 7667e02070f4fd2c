#include "race.h"

#include <algorithm>
#include <cmath>

#include "hone/core/median.h"

namespace hone {
namespace {

/// A race that stays close runs the most rounds, or the fewest if they use up the seconds.
struct Budget {
  size_t fewest_rounds;
  size_t most_rounds;
  double seconds;
};

constexpr Budget search_budget = {3, 11, 0.06};
constexpr Budget confirm_budget = {9, 25, 0.3};

/// 1.5, 1.125, 1.06, 1.03, ...
double margin_after(size_t rounds) { return 1 + 0.5 / static_cast<double>(rounds * rounds); }

/// Whether three quarters of the ratios lie beyond the margin. From the third round, losing most is
/// enough: it is the winners that must be told apart. They are given five rounds, since one will be
/// the next control.
bool order_is_clear(std::vector<double> ratios) {
  std::ranges::sort(ratios);
  const size_t rounds = ratios.size();
  const double margin = margin_after(rounds);
  const bool behind = ratios[rounds / 4] > margin || (rounds >= 3 && ratios[(rounds - 1) / 2] > 1);
  const bool ahead = rounds >= 5 && ratios[rounds - 1 - rounds / 4] < 1 / margin;
  return behind || ahead;
}

}  // namespace

// In strict alternation each program finds the caches as the other left them.
Measurement race(const Sampler& candidate, const Sampler& control, double check_seconds,
                 Effort effort) {
  const Budget budget = effort == Effort::Search ? search_budget : confirm_budget;
  std::vector<double> times;
  std::vector<double> control_times;
  std::vector<double> ratios;
  double spent = 0;
  while (times.size() < (spent < budget.seconds ? budget.most_rounds : budget.fewest_rounds)) {
    if (control) spent += control_times.emplace_back(control());
    spent += times.emplace_back(candidate());
    if (!control) continue;
    ratios.push_back(times.back() / control_times.back());
    const bool check_agrees =
        ratios.size() > 1 || check_seconds > margin_after(1) * control_times[0];
    if (effort == Effort::Search && check_agrees && order_is_clear(ratios)) break;
  }
  return {.seconds = median(times),
          .control_seconds = control ? median(control_times) : 0,
          .ratio = control ? median(ratios) : 0,
          .runs = static_cast<int>(times.size())};
}

Measurement combine(const std::vector<Measurement>& races) {
  Measurement total;
  if (races.empty()) return total;
  for (const auto field :
       {&Measurement::seconds, &Measurement::control_seconds, &Measurement::ratio}) {
    total.*field = 1;
    for (const Measurement& one : races) {
      total.*field *= std::pow(one.*field, 1 / static_cast<double>(races.size()));
    }
  }
  for (const Measurement& one : races) {
    total.runs += one.runs;
    total.waiting = std::max(total.waiting, one.waiting);
  }
  return total;
}

}  // namespace hone
