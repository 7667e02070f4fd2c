#include "scheduler.h"

#include <algorithm>

namespace hone {
namespace {

/// The best rate seen stands for the roofline. Even the task that has it may improve a little.
constexpr double least_headroom = 0.04;
/// The trials after which the next is expected to give half as much as the first.
constexpr double half_life = 12;
constexpr double build_seconds = 0.04;
constexpr double runs_per_trial = 10;

}  // namespace

void Scheduler::report(size_t task, int64_t trials, double speedup) {
  if (trials == 0) return;
  History& history = histories_[task];
  history.trials += static_cast<double>(trials);
  const double saving = std::max(0.0, 1 - 1 / speedup) / static_cast<double>(trials);
  history.recent_saving = (history.recent_saving + saving) / 2;
}

std::optional<size_t> Scheduler::choose(std::span<const TaskFigures> tasks) const {
  const auto rate = [&](size_t task) { return histories_[task].operations / tasks[task].seconds; };
  double best_rate = 1;
  for (size_t i = 0; i < tasks.size(); ++i) best_rate = std::max(best_rate, rate(i));

  std::optional<size_t> chosen;
  double highest = 0;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const TaskFigures& task = tasks[i];
    if (task.exhausted) continue;
    // Work that is bound by memory never nears the best rate, so no more than half is hoped for.
    const double headroom = std::clamp(1 - rate(i) / best_rate, least_headroom, 0.5);
    const double saving =
        headroom / (half_life + histories_[i].trials) + histories_[i].recent_saving;
    const double worth = static_cast<double>(task.uses) * task.seconds * saving /
                         (build_seconds + runs_per_trial * task.seconds);
    if (!chosen || worth > highest) {
      chosen = i;
      highest = worth;
    }
  }
  return chosen;
}

}  // namespace hone
