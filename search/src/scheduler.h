#pragma once
#include <optional>
#include <span>
#include <vector>

#include "hone/search/tuner.h"

namespace hone {

/// Shares the budget among tasks, one round at a time.
class Scheduler {
 public:
  explicit Scheduler(std::span<const TuningTask> tasks);

  /// Notes that `trials` more candidates of `task` are measured, or about to be.
  void count(size_t task, int64_t trials) {
    histories_[task].trials += static_cast<double>(trials);
  }
  /// Notes that `trials` of them made `task` `speedup` times faster.
  void report(size_t task, int64_t trials, double speedup);
  /// Notes the operations that the task's best schedule executes. With Winograd they are fewer than
  /// in its formulas.
  void set_work(size_t task, const Features& best) {
    histories_[task].operations = best.traits[Trait::ElementOperations];
  }
  /// Sets each task's prospect: the time that one more second of tuning it is expected to save.
  void appraise(std::span<TaskFigures> tasks) const;
  /// The task with the best prospect, unless all are exhausted.
  [[nodiscard]] std::optional<size_t> choose(std::span<TaskFigures> tasks) const;

 private:
  struct History {
    double weight = 1;
    double trials = 0;
    double operations = 0;
    /// The share of its time that a trial has saved lately.
    double recent_saving = 0;
  };
  std::vector<History> histories_;
};

}  // namespace hone
