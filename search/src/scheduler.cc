#include "scheduler.h"

#include <algorithm>

namespace hone {
namespace {

/// A task's headroom is how far its operations per second fall short of the fastest task's. Even
/// that task may improve by this share.
constexpr double least_headroom = 0.04;
/// The trials after which the next is expected to give half as much as the first.
constexpr double half_life = 12;
/// What a trial costs, roughly.
constexpr double build_seconds = 0.04;
constexpr double runs_per_trial = 10;

}  // namespace

Scheduler::Scheduler(std::span<const TuningTask> tasks) {
  for (const TuningTask& task : tasks) {
    histories_.push_back({task.weight.value_or(static_cast<double>(task.uses)) * task.frequency});
  }
}

void Scheduler::report(size_t task, int64_t trials, double speedup) {
  if (trials == 0) return;
  History& history = histories_[task];

  const double saving = std::max(0.0, 1 - 1 / speedup) / static_cast<double>(trials);
  history.recent_saving = (history.recent_saving + saving) / 2;
}

void Scheduler::appraise(std::span<TaskFigures> tasks) const {
  const auto rate = [&](size_t task) {
    return tasks[task].seconds > 0 ? histories_[task].operations / tasks[task].seconds : 0;
  };
  double best_rate = 1;
  for (size_t i = 0; i < tasks.size(); ++i) best_rate = std::max(best_rate, rate(i));

  for (size_t i = 0; i < tasks.size(); ++i) {
    TaskFigures& task = tasks[i];
    const History& history = histories_[i];
    // Work that is bound by memory never nears the best rate, so no more than half is hoped for.
    const double headroom = std::clamp(1 - rate(i) / best_rate, least_headroom, 0.5);
    const double saving = headroom / (half_life + history.trials) + history.recent_saving;
    task.prospect = task.exhausted ? 0
                                   : history.weight * task.seconds * saving /
                                         (build_seconds + runs_per_trial * task.seconds);
  }
}

std::optional<size_t> Scheduler::choose(std::span<TaskFigures> tasks) const {
  appraise(tasks);
  const auto best = std::ranges::max_element(
      tasks, {}, [](const TaskFigures& task) { return std::pair(!task.exhausted, task.prospect); });
  if (best == tasks.end() || best->exhausted) return std::nullopt;
  return best - tasks.begin();
}

}  // namespace hone
