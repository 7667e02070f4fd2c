#pragma once
#include <memory>
#include <optional>
#include <vector>

#include "budget.h"
#include "confirmation.h"
#include "hone/search/explorer.h"
#include "racer.h"
#include "scheduler.h"
#include "task_records.h"
#include "tuning_threads.h"

namespace hone {

/// What all the tasks of a run share.
struct SearchContext {
  const TuningSetup& options;
  DatabaseWriter& writer;
  Measurer& measurer;
  Budget& budget;
  TuningThreads& threads;
  Scheduler& scheduler;
  CostModel& model;
};

/// The steps of the search for one task, in the order in which a run takes them.
class TaskSearch {
 public:
  /// Keeps `figures` up to date. They, `task` and all that `context` refers to must outlive it.
  TaskSearch(const TuningTask& task, size_t position, TaskFigures& figures,
             const SearchContext& context, std::unique_ptr<Strategy> strategy, uint64_t seed);
  TaskSearch(const TaskSearch&) = delete;
  TaskSearch& operator=(const TaskSearch&) = delete;

  /// Takes in what earlier runs recorded, and builds the default schedule unless they have timed
  /// it. Several tasks may do this at once. About `most_observations` are kept for the cost model.
  void resume(const Database& database, size_t most_observations);
  /// Measures what needs no search: the default, the best of earlier runs and of other devices, and
  /// the libraries. None of them is a trial. Throws `Error` if the default fails.
  void measure_starting_points(const Database& database);
  /// The times that were known before the first round.
  [[nodiscard]] const std::vector<Observation>& first_observations() const {
    return first_observations_;
  }

  /// At most `count` schedules that have not been measured. With none left, the task is exhausted.
  std::vector<Candidate> propose(int64_t count, std::vector<Decisions> borrowed);
  /// One for each of the first of `candidates`: all of them, unless time runs out.
  std::vector<Build> build(const std::vector<Candidate>& candidates);
  /// Whether the budget allows another race.
  [[nodiscard]] bool has_time_for(Effort effort) const;
  /// One short race against the best so far.
  [[nodiscard]] Outcome measure(const Build& candidate);
  Record record_trial(const Outcome& outcome);
  /// See `Confirmation::confirm_lead`.
  Record confirm_lead(const Build& candidate) { return confirmation_.confirm_lead(candidate); }
  /// Tells the scheduler what the latest `trials` have gained.
  void report_gain(int64_t trials);

  [[nodiscard]] double seconds_for_finals() const;
  /// Times the few best schedules once more against the baseline, as far as the budget allows.
  void run_finals();

  /// Among the run's tasks.
  [[nodiscard]] size_t position() const { return position_; }
  [[nodiscard]] const TaskFigures& figures() const { return figures_; }
  [[nodiscard]] int64_t doubted_leads() const { return confirmation_.doubted_leads(); }
  [[nodiscard]] const Trace& best_trace() const { return records_.best().trace; }
  /// How unlike two tasks are, judged by the features of their default schedules.
  [[nodiscard]] double distance_to(const TaskSearch& other) const;

 private:
  void measure_default(const Build& build);
  void measure_library(const Backend& backend);
  /// Measures, records and if need be confirms a schedule that is no trial.
  Record measure_in_full(const Build& build);

  [[nodiscard]] std::vector<Trace> fastest_traces() const;
  void mark_exhausted();
  void observe_best(const Observation& best);
  [[nodiscard]] Observation observation_of(const TimedSchedule& schedule) const;
  [[nodiscard]] std::vector<TimedSchedule> finalists() const;

  const TuningTask& task_;
  size_t position_;
  TaskFigures& figures_;
  SearchContext context_;

  SpaceExplorer explorer_;
  std::unique_ptr<Strategy> strategy_;
  TaskRecords records_;
  Racer racer_;
  Confirmation confirmation_;

  /// None if earlier runs have timed it.
  std::optional<Build> default_build_;
  Features default_features_;
  std::vector<Observation> first_observations_;
  /// The decisions that won on similar workloads in the database.
  std::vector<Decisions> stored_winners_;
  /// The best schedule's features and ratio, by which predicted times become ratios too.
  Observation best_observation_;
  /// As of the latest `report_gain`.
  double reported_gain_ = 1;
};

}  // namespace hone
