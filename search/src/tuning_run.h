#pragma once
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "task_search.h"

namespace hone {

/// A few trials that the scheduler has given to one task.
struct Round {
  TaskSearch& task;
  /// Those that it has yet to use. They are held back from the rounds that run beside it.
  int64_t reserved_trials = 0;
  int64_t ended_trials = 0;
};

/// Shares one budget among a run's tasks, and reports its progress. With `keep_going`, a task whose
/// work throws is given up, and the others go on.
class TuningRun {
 public:
  /// All the arguments must outlive it.
  TuningRun(const std::vector<TuningTask>& tasks, const TuningSetup& options,
            DatabaseWriter& writer, Measurer& measurer);

  // The phases, in order. The first is outside the budget.
  void measure_starting_points(const Database& database);
  /// Gives round after round to the task that promises most, until the budget is spent or no task
  /// has candidates left. `run_round` returns false if time ran out. Rounds may overlap, as
  /// `TuningThreads` describes.
  void while_budget_lasts(const std::function<bool(TuningRun&, Round&)>& run_round);
  void run_finals();
  [[nodiscard]] TuningSummary summary() &&;

  [[nodiscard]] bool interrupted() const { return budget_.interrupted(); }

  // For use within a round.
  /// The decisions of the best schedules of those tasks most like `task` that have gained
  /// something.
  [[nodiscard]] std::vector<Decisions> winners_of_similar_tasks(const TaskSearch& task) const;
  void end_trial(Round& round);
  void learn(const Round& round, const std::vector<Observation>& observations);

 private:
  using Work = std::function<void(TaskSearch&)>;
  using Score = std::function<double(const TaskSearch&)>;

  /// The tasks' positions, highest `score` first.
  [[nodiscard]] std::vector<size_t> tasks_by(const Score& score) const;
  /// Shares the tasks among the threads, highest `score` first.
  void for_each_task(const Score& score, const Work& work);
  /// Does `work`, unless the task has been given up.
  void attempt(TaskSearch& task, const Work& work);
  /// Those that are neither used nor reserved.
  [[nodiscard]] int64_t trials_left() const;
  [[nodiscard]] bool budget_lasts() const { return budget_.allows() && trials_left() > 0; }
  /// Whether the latest half of the trials, and not too few, have gained next to nothing.
  bool has_stalled();
  void report();

  std::span<const TuningTask> described_tasks_;
  /// What the cost model learns before the first round.
  std::vector<Observation> known_;
  const TuningSetup& options_;
  Budget budget_;
  TuningThreads threads_;
  Scheduler scheduler_;
  std::unique_ptr<CostModel> model_;
  TuningSummary summary_;
  std::deque<TaskSearch> tasks_;
  /// By all the rounds that are under way.
  int64_t reserved_trials_ = 0;
  /// The tasks' gains when they last grew noticeably, and how many trials had ended then.
  std::vector<double> last_gains_;
  int64_t trials_at_last_gain_ = 0;
  bool stalled_ = false;
};

}  // namespace hone
