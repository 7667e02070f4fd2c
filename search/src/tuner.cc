// The search's main loop. `TuningRun` shares the budget among the tasks, and `TaskSearch` carries
// out each step for one of them. docs/search.md describes the whole.
#include "hone/search/tuner.h"

#include "tuning_run.h"

namespace hone {
namespace {

/// Tries a few candidates of one task. Returns false if time ran out.
bool run_round(TuningRun& run, Round& round) {
  TaskSearch& task = round.task;

  // Propose: the strategy picks untried schedules, guided by the cost model and by what has won.
  const std::vector<Candidate> candidates =
      task.propose(round.reserved_trials, run.winners_of_similar_tasks(task));

  // Build: to machine code, on all cores.
  const std::vector<Build> builds = task.build(candidates);

  std::vector<Observation> observations;
  for (size_t i = 0; i < builds.size(); ++i) {
    if (!task.has_time_for(Effort::Search)) return false;
    unless_runner_is_lost([&] {
      // Measure: a runner checks its results, and times it in alternation with the best so far.
      const Outcome outcome = task.measure(builds[i]);

      // Record: at once, failures too, so that a run may be stopped at any moment. A lead in one
      // short race is often luck, so it takes more races to become the best.
      Record record = task.record_trial(outcome);
      if (looks_faster(record)) record = task.confirm_lead(builds[i]);

      if (record.is_ok())
        observations.push_back({task.position(), candidates[i].features, record.baseline_ratio});
    });
    run.end_trial(round);
  }

  // Learn: the cost model from the times, and the scheduler from the gain.
  run.learn(round, observations);
  return true;
}

}  // namespace

TuningSummary tune_tasks(const std::vector<TuningTask>& tasks, const TuningSetup& options,
                         const Database& database, DatabaseWriter& writer, Measurer& measurer) {
  TuningRun run(tasks, options, writer, measurer);
  run.measure_starting_points(database);
  if (!run.interrupted()) {
    run.while_budget_lasts(run_round);
    run.run_finals();
  }
  return std::move(run).summary();
}

}  // namespace hone
