#pragma once
#include <optional>
#include <span>
#include <vector>

#include "hone/search/tuner.h"

namespace hone {

/// Shares the budget among tasks, one round at a time.
class Scheduler {
 public:
  explicit Scheduler(size_t tasks) : histories_(tasks) {}

  /// Notes that `trials` more candidates made `task` `speedup` times faster.
  void report(size_t task, int64_t trials, double speedup);
  /// Notes what the task's champion executes, which Winograd makes less than its formulas say.
  void set_work(size_t task, const Features& champion) {
    histories_[task].operations = champion.traits[Trait::ElementOperations];
  }
  /// The task where a second of tuning is expected to save the model the most, unless all are
  /// exhausted.
  [[nodiscard]] std::optional<size_t> choose(std::span<const TaskFigures> tasks) const;

 private:
  struct History {
    double trials = 0;
    double operations = 0;
    /// The share of its time that a trial has saved lately.
    double recent_saving = 0;
  };
  std::vector<History> histories_;
};

}  // namespace hone
