#include "tuning_run.h"

#include <algorithm>
#include <utility>

#include "history.h"
#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/parallel.h"
#include "hone/core/wording.h"
#include "hone/cost_model/guarded.h"

namespace hone {
namespace {

/// Rounds are short, so that each can use what the last one found, but keep every core building.
int64_t round_size() {
  constexpr int64_t least = 6;
  constexpr int64_t most = 16;
  return std::min(most, round_up(least, available_cores()));
}

template <class Part>
std::unique_ptr<Part> not_null(std::unique_ptr<Part> part, std::string_view name) {
  if (!part) fail<UsageError>("the function that makes the {} returned null", name);
  return part;
}

std::unique_ptr<CostModel> make_guarded_model(const TuningSetup& options) {
  return guarded(
      not_null(options.make_cost_model(), "cost model"), [&options](const std::string& reason) {
        options.on_notice("the cost model failed, so the search goes on unguided: " + reason);
      });
}

}  // namespace

TuningRun::TuningRun(const std::vector<TuningTask>& tasks, const TuningSetup& options,
                     DatabaseWriter& writer, Measurer& measurer)
    : described_tasks_(tasks),
      options_(options),
      budget_(options),
      threads_(measurer.concurrency(), budget_),
      scheduler_(tasks),
      model_(make_guarded_model(options)) {
  for (const TuningTask& task : tasks)
    summary_.tasks.push_back(
        {task.workload.key(), task.name, task.uses, task.workload.flops(task.sizes)});
  const SearchContext context{options, writer, measurer, budget_, threads_, scheduler_, *model_};
  Random seeds(options.seed);
  for (size_t i = 0; i < tasks.size(); ++i) {
    tasks_.emplace_back(tasks[i], i, summary_.tasks[i], context,
                        not_null(options.make_strategy(), "strategy"), seeds.next());
  }
}

void TuningRun::measure_starting_points(const Database& database) {
  // How many earlier schedules, over all tasks, the cost model is first trained on.
  constexpr size_t most_observations = 1500;
  parallel_for(tasks_.size(), [&](size_t i) {
    if (interrupted()) return;
    attempt(tasks_[i],
            [&](TaskSearch& task) { task.resume(database, most_observations / tasks_.size()); });
  });
  if (budget_lasts()) {
    known_ = observations_of_similar_workloads(described_tasks_, database, options_,
                                               most_observations / 3);
  }
  report();
  const auto in_order = [](const TaskSearch&) { return 0; };
  for_each_task(in_order, [&](TaskSearch& task) { task.measure_starting_points(database); });
}

void TuningRun::while_budget_lasts(const std::function<bool(TuningRun&, Round&)>& run_round) {
  summary_.phase = TuningPhase::Search;
  budget_.start();
  for (const TaskSearch& task : tasks_)
    std::ranges::copy(task.first_observations(), std::back_inserter(known_));
  if (budget_lasts()) model_->learn(std::exchange(known_, {}));

  threads_.repeat([&] {
    const std::optional<size_t> chosen =
        budget_lasts() && !has_stalled() ? scheduler_.choose(summary_.tasks) : std::nullopt;
    if (!chosen) return false;
    Round round{tasks_[*chosen], std::min(round_size(), trials_left())};
    scheduler_.count(*chosen, round.reserved_trials);
    reserved_trials_ += round.reserved_trials;
    bool in_time = true;
    attempt(round.task, [&](TaskSearch&) { in_time = run_round(*this, round); });
    reserved_trials_ -= round.reserved_trials;

    double seconds_for_finals = 0;
    for (const TaskSearch& task : tasks_) seconds_for_finals += task.seconds_for_finals();
    budget_.reserve(seconds_for_finals);
    return in_time;
  });
}

void TuningRun::run_finals() {
  summary_.phase = TuningPhase::Finals;
  budget_.reserve(0);
  const auto time_in_model = [](const TaskSearch& task) {
    return static_cast<double>(task.figures().uses) * task.figures().seconds;
  };
  for_each_task(time_in_model, &TaskSearch::run_finals);
}

TuningSummary TuningRun::summary() && {
  summary_.phase = TuningPhase::Done;
  summary_.interrupted = interrupted();
  scheduler_.appraise(summary_.tasks);
  if (stalled_) {
    options_.on_notice(
        fmt::format("stopped, since the last {} gained next to nothing; a budget of time or trials "
                    "makes it go on",
                    counted(summary_.trials - trials_at_last_gain_, "trial")));
  }
  report();
  return std::move(summary_);
}

std::vector<Decisions> TuningRun::winners_of_similar_tasks(const TaskSearch& task) const {
  constexpr size_t most = 4;
  const auto similarity = [&](const TaskSearch& other) { return -task.distance_to(other); };
  std::vector<Decisions> winners;
  for (const size_t position : tasks_by(similarity)) {
    const TaskSearch& other = tasks_[position];
    if (&other != &task && other.figures().gain > 1 && winners.size() < most)
      winners.push_back(other.best_trace().decisions());
  }
  return winners;
}

void TuningRun::end_trial(Round& round) {
  ++round.ended_trials;
  --round.reserved_trials;
  --reserved_trials_;
  report();
}

void TuningRun::learn(const Round& round, const std::vector<Observation>& observations) {
  round.task.report_gain(round.ended_trials);
  // Training is slow, and of no use after the last round.
  if (budget_.allows() && trials_left() + round.reserved_trials > 0)
    threads_.planning([&] { model_->learn(observations); });
}

std::vector<size_t> TuningRun::tasks_by(const Score& score) const {
  std::vector<std::pair<double, size_t>> scored;
  scored.reserve(tasks_.size());
  for (const TaskSearch& task : tasks_) scored.emplace_back(-score(task), task.position());
  std::ranges::sort(scored);
  std::vector<size_t> order;
  order.reserve(scored.size());
  for (const auto& [ignored, position] : scored) order.push_back(position);
  return order;
}

void TuningRun::for_each_task(const Score& score, const Work& work) {
  const std::vector<size_t> order = tasks_by(score);
  size_t next = 0;
  threads_.repeat([&] {
    if (next == order.size()) return false;
    attempt(tasks_[order[next++]], work);
    report();
    return true;
  });
}

void TuningRun::attempt(TaskSearch& task, const Work& work) {
  TaskFigures& figures = summary_.tasks[task.position()];
  try {
    if (figures.error.empty()) work(task);
  } catch (const Halt&) {
    throw;
  } catch (const std::exception& error) {
    if (!options_.keep_going) throw;
    figures.error = message_of(error);
    figures.exhausted = true;
  }
}

int64_t TuningRun::trials_left() const {
  return budget_.trials_left(summary_.trials + reserved_trials_);
}

bool TuningRun::has_stalled() {
  constexpr double noticeable_gain = 1.005;
  constexpr int64_t least_patience = 96;
  if (!options_.ends_without_gain) return false;
  last_gains_.resize(tasks_.size(), 1);
  double now = 0;
  double before = 0;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    const TaskFigures& task = summary_.tasks[i];
    const double seconds = static_cast<double>(task.uses) * task.seconds;
    now += seconds;
    before += seconds * task.gain / last_gains_[i];
  }
  if (before > noticeable_gain * now) {
    std::ranges::transform(summary_.tasks, last_gains_.begin(), &TaskFigures::gain);
    trials_at_last_gain_ = summary_.trials;
  }
  const int64_t patience =
      std::max({least_patience, trials_at_last_gain_, round_size() * std::ssize(tasks_)});
  stalled_ = summary_.trials - trials_at_last_gain_ >= patience;
  return stalled_;
}

void TuningRun::report() {
  summary_.trials = summary_.failed = summary_.wrong = 0;
  for (const TaskFigures& task : summary_.tasks) {
    summary_.trials += task.trials;
    summary_.failed += task.failed;
    summary_.wrong += task.wrong;
  }
  summary_.doubted = 0;
  for (const TaskSearch& task : tasks_) summary_.doubted += task.doubted_leads();
  summary_.elapsed_seconds = budget_.elapsed();
  if (options_.on_progress) options_.on_progress(summary_);
}

}  // namespace hone
