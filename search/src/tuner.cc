#include "hone/search/tuner.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <thread>
#include <utility>

#include "budget.h"
#include "cases.h"
#include "contest.h"
#include "history.h"
#include "hone/core/arithmetic.h"
#include "hone/core/host.h"
#include "hone/core/parallel.h"
#include "hone/cost_model/guarded.h"
#include "hone/search/explorer.h"
#include "hone/search/space.h"
#include "scheduler.h"
#include "unlocked.h"

namespace hone {
namespace {

/// How many earlier records, over all tasks, the cost model is first trained on.
constexpr size_t most_lessons = 1500;
constexpr size_t most_borrowed = 4;

/// Rounds are short, so that each can use what the last one found, but keep every core building.
int64_t round_size() {
  constexpr int64_t least = 6;
  constexpr int64_t most = 16;
  return std::min(most, round_up(least, available_cores()));
}

/// How unlike two tasks are, judged by the features of their default schedules.
double distance(const Features& a, const Features& b) {
  double sum = 0;
  for (size_t i = 0; i < a.traits.values.size(); ++i) {
    sum += std::abs(std::log1p(a.traits.values[i]) - std::log1p(b.traits.values[i]));
  }
  return sum;
}

/// For races that must be run. Those that need not are dropped with their runner.
void despite_lost_runners(const std::function<void()>& race) {
  constexpr int most_losses = 3;
  for (int losses = 0;; ++losses) {
    try {
      race();
      return;
    } catch (const ConnectionError&) {
      if (losses == most_losses) throw;
    }
  }
}

void unless_runner_is_lost(const std::function<void()>& race) {
  try {
    race();
  } catch (const ConnectionError&) {  // NOLINT(bugprone-empty-catch): the pool has told the user
  }
}

template <class Part>
std::unique_ptr<Part> present(std::unique_ptr<Part> part, std::string_view name) {
  if (!part) fail<UsageError>("the function that makes the {} returned null", name);
  return part;
}

/// Everything that a run keeps for one task.
struct TaskSearch {
  SpaceExplorer explorer;
  std::unique_ptr<Strategy> strategy;
  Contest contest;
  Features default_features;
  /// The best that is known, against which predictions become ratios.
  Observation yardstick;
  /// Schedules measured before the search, which the cost model has yet to see.
  std::vector<Observation> lessons;
  /// The decisions that won on similar workloads in the database.
  std::vector<Decisions> precedents;
};

/// Works in lanes: threads that each plan, build and race a round, so that some build while others
/// wait for runners. A lane holds the ledger, which guards the contests, the scheduler and the
/// summary, except while it does one of those three slow things.
class Tuner {
 public:
  Tuner(const std::vector<TuningTask>& tasks, const TuningSetup& options, DatabaseWriter& writer,
        Measurer& measurer)
      : tasks_(tasks),
        options_(options),
        lanes_(measurer.lanes()),
        budget_(options),
        scheduler_(tasks),
        model_(guarded(present(options.make_cost_model(), "cost model"),
                       [&options](const std::string& reason) {
                         options.on_notice(
                             "the cost model failed, so the search goes on unguided: " + reason);
                       })) {
    for (const TuningTask& task : tasks) {
      summary_.tasks.push_back({task.workload.key(), task.name, task.uses, timed_flops(task)});
    }
    Random seeds(options.seed);
    for (size_t i = 0; i < tasks.size(); ++i) {
      SpaceExplorer::Setup setup{options.space,
                                 options.filter,
                                 {options.target, typical_sizes(tasks[i])},
                                 seeds.next(),
                                 [this] { return !budget_.allows(); }};
      searches_.push_back(
          {SpaceExplorer(tasks[i], *model_, std::move(setup)),
           present(options.make_strategy(), "strategy"),
           Contest(tasks[i], options, measurer, writer, ledger_, summary_.tasks[i])});
    }
  }

  TuningSummary run(const Database& database) && {
    enter_defaults(database);
    if (!budget_.interrupted()) {
      summary_.phase = TuningPhase::Search;
      budget_.start();
      search();
      summary_.phase = TuningPhase::Finals;
      run_finals();
    }
    summary_.phase = TuningPhase::Done;
    summary_.interrupted = budget_.interrupted();
    scheduler_.appraise(summary_.tasks);
    report();
    return std::move(summary_);
  }

 private:
  /// Calls `step` on every lane until it returns false there. An exception ends them all.
  void in_lanes(const std::function<bool()>& step) {
    std::exception_ptr failure;
    const auto lane = [&] {
      const std::scoped_lock lock(ledger_);
      try {
        while (!budget_.interrupted() && step()) {
        }
      } catch (const Interrupted&) {
        budget_.abandon();
      } catch (...) {
        if (!failure) failure = std::current_exception();
        budget_.abandon();
      }
    };
    {
      std::vector<std::jthread> others;
      for (int i = 1; i < lanes_; ++i) others.emplace_back(lane);
      lane();
    }
    if (failure) std::rethrow_exception(failure);
  }

  /// Shares `tasks` among the lanes, in order.
  void for_each_task(const std::vector<size_t>& tasks, const std::function<void(size_t)>& work) {
    size_t next = 0;
    in_lanes([&] {
      if (next == tasks.size()) return false;
      const size_t task = tasks[next++];
      on_task(task, [&] { work(task); });
      report();
      return true;
    });
  }

  /// Does `work`, unless the task has been given up. It is given up if that fails and may be.
  void on_task(size_t task, const std::function<void()>& work) {
    TaskFigures& figures = summary_.tasks[task];
    try {
      if (figures.error.empty()) work();
    } catch (const Halt&) {
      throw;
    } catch (const std::exception& error) {
      if (!options_.keep_going) throw;
      figures.error = message_of(error);
      figures.exhausted = true;
    }
  }

  void enter_defaults(const Database& database) {
    std::vector<std::optional<Entrant>> defaults(tasks_.size());
    parallel_for(tasks_.size(), [&](size_t task) {
      if (budget_.interrupted()) return;
      on_task(task, [&] {
        defaults[task] = set_up(task, own_records(tasks_[task], database, options_.device));
        searches_[task].precedents = find_precedents(tasks_[task], database, options_);
      });
    });
    report();
    for_each_task(tasks_by([](size_t) { return 0; }), [&](size_t task) {
      TaskSearch& search = searches_[task];
      if (const std::optional<Entrant>& entrant = defaults[task]) {
        despite_lost_runners([&] { search.contest.enter_default(*entrant); });
        if (search.lessons.empty()) search.lessons = {{task, search.default_features, 1}};
      }
      if (options_.race_leaders) despite_lost_runners([&] { search.contest.race_leaders(); });
      enter_libraries(task);
      for (const Leader& guest : find_guests(tasks_[task], database, options_)) {
        if (!search.explorer.claim(guest.hash)) continue;
        despite_lost_runners([&] { search.contest.enter_guest(guest); });
      }
    });
  }

  void enter_libraries(size_t task) {
    TaskSearch& search = searches_[task];
    for (const Backend& backend : options_.backends) {
      const auto trace = offloaded_trace(tasks_[task].workload,
                                         {options_.target, typical_sizes(tasks_[task])}, backend);
      if (!trace || !search.explorer.claim(trace->hash())) continue;
      const Entrant entrant = search.contest.build(*trace);
      despite_lost_runners([&] { search.contest.enter_library(entrant); });
    }
  }

  /// Takes in the task's earlier records. Returns its default schedule, unless they vouch for it.
  std::optional<Entrant> set_up(size_t task, std::span<const Record> records) {
    TaskSearch& search = searches_[task];
    const Trace trace = search.explorer.default_trace();
    const std::string hash = trace.hash();
    refuse_if_unusable(tasks_[task], hash, records, options_.target);
    search.default_features = features_of(task, trace);
    for (const auto& earlier : search.contest.resume(records, most_lessons / tasks_.size())) {
      // A library's time says nothing about loops.
      if (earlier.trace.backend()) continue;
      search.lessons.push_back({task, features_of(task, earlier.trace), earlier.ratio});
    }
    const std::set<std::string> settled = settled_schedules(records, options_.target);
    for (const std::string& earlier : settled) search.explorer.claim(earlier);
    scheduler_.count(task, std::ssize(settled));
    const bool vouched = std::ranges::any_of(records, [&](const Record& record) {
      return record.is_for(options_.target) && record.hash == hash &&
             record.status == RecordStatus::Ok;
    });
    set_yardstick(search.lessons.empty() ? Observation{task, search.default_features, 1}
                                         : search.lessons.front());
    search.explorer.claim(hash);
    if (vouched && !search.lessons.empty()) return std::nullopt;
    return search.contest.build(trace);
  }

  void set_yardstick(const Observation& best) {
    searches_[best.task].yardstick = best;
    scheduler_.set_work(best.task, best.features);
  }

  [[nodiscard]] Features features_of(size_t task, const Trace& trace) const {
    return searches_[task].explorer.features_of(lower(replay(tasks_[task].workload, trace)));
  }

  void search() {
    std::vector<Observation> lessons;
    for (TaskSearch& search : searches_) {
      std::ranges::copy(std::exchange(search.lessons, {}), std::back_inserter(lessons));
    }
    if (may_go_on()) model_->learn(lessons);
    in_lanes([&] {
      const std::optional<size_t> task =
          may_go_on() ? scheduler_.choose(summary_.tasks) : std::nullopt;
      if (!task) return false;
      const int64_t count = std::min(round_size(), trials_left());
      bool in_time = true;
      scheduler_.count(*task, count);
      promised_trials_ += count;
      int64_t promised = count;
      on_task(*task, [&] { in_time = run_round(*task, promised); });
      promised_trials_ -= promised;
      budget_.reserve(seconds_for_finals());
      return in_time;
    });
  }

  [[nodiscard]] int64_t trials_left() const {
    return budget_.trials_left(summary_.trials + promised_trials_);
  }
  [[nodiscard]] bool may_go_on() const { return budget_.allows() && trials_left() > 0; }

  /// Proposes, builds and races at most `promised` candidates, and counts that down. Returns false
  /// if time ran out.
  bool run_round(size_t task, int64_t& promised) {
    Contest& contest = searches_[task].contest;
    TaskFigures& figures = summary_.tasks[task];
    const std::vector<Candidate> candidates = propose(task, static_cast<size_t>(promised));
    const std::vector<Entrant> entrants = build(task, candidates);
    if (!budget_.allows()) return false;
    if (candidates.empty()) finish(task);

    const double gain_before = figures.gain;
    std::vector<Observation> observations;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!budget_.allows(contest.race_seconds(Effort::Search))) return false;
      unless_runner_is_lost([&] {
        if (const std::optional<double> ratio = contest.enter(entrants[i])) {
          observations.push_back({task, candidates[i].features, *ratio});
        }
      });
      --promised;
      --promised_trials_;
      report();
    }
    scheduler_.report(task, std::ssize(candidates), figures.gain / gain_before);
    if (figures.gain != gain_before) {
      const Contest::Standing& champion = contest.standings().front();
      set_yardstick({task, features_of(task, champion.trace), champion.ratio});
    }
    if (budget_.allows() && trials_left() + promised > 0) {
      const Unlocked others_may_race(ledger_);
      const std::scoped_lock lock(planning_);
      model_->learn(observations);
    }
    return true;
  }

  void finish(size_t task) {
    summary_.tasks[task].exhausted = true;
    const std::scoped_lock lock(planning_);
    const std::string refusal = searches_[task].explorer.only_refusal();
    if (refusal.empty()) return;
    options_.on_notice(
        fmt::format("only the default schedule of {} could be measured; another was refused: {}",
                    tasks_[task].name, refusal));
  }

  std::vector<Entrant> build(size_t task, const std::vector<Candidate>& candidates) {
    const Unlocked others_may_race(ledger_);
    std::vector<Entrant> entrants(candidates.size());
    parallel_for(candidates.size(), [&](size_t i) {
      if (budget_.allows()) entrants[i] = searches_[task].contest.build(candidates[i].trace);
      entrants[i].predicted_ratio = candidates[i].predicted;
    });
    return entrants;
  }

  /// A strategy may be anyone's, so its count and the novelty of its candidates are enforced here.
  std::vector<Candidate> propose(size_t task, size_t count) {
    TaskSearch& search = searches_[task];
    const Leads known = leads(task);
    const Observation yardstick = search.yardstick;
    const Unlocked others_may_race(ledger_);
    const std::scoped_lock lock(planning_);
    std::vector<Candidate> fresh;
    for (Candidate& candidate : search.strategy->propose(search.explorer, known, count)) {
      if (candidate.hash != candidate.trace.hash()) {
        fail<UsageError>("a strategy must propose candidates as its explorer gave them");
      }
      if (fresh.size() < count && search.explorer.claim(candidate.hash))
        fresh.push_back(std::move(candidate));
    }
    predict_ratios(fresh, yardstick);
    return fresh;
  }

  /// Makes each prediction a ratio to the anchor, which the records keep for reports.
  void predict_ratios(std::vector<Candidate>& candidates, const Observation& yardstick) {
    std::vector<Features> features{yardstick.features};
    for (const Candidate& candidate : candidates) features.push_back(candidate.features);
    const std::vector<double> times = model_->predict(features);
    for (size_t i = 0; i < candidates.size(); ++i) {
      candidates[i].predicted = times[i + 1] / times[0] * yardstick.time;
    }
  }

  [[nodiscard]] Leads leads(size_t task) const {
    Leads leads;
    for (const Contest::Standing& standing : searches_[task].contest.standings()) {
      if (!standing.trace.backend()) leads.fastest.push_back(standing.trace);
    }
    if (leads.fastest.empty()) leads.fastest.push_back(searches_[task].explorer.default_trace());
    const auto similarity = [&](size_t other) {
      return -distance(searches_[task].default_features, searches_[other].default_features);
    };
    for (const size_t other : tasks_by(similarity)) {
      if (other == task || summary_.tasks[other].gain <= 1) continue;
      leads.borrowed.push_back(searches_[other].contest.standings().front().trace.decisions());
      if (leads.borrowed.size() == most_borrowed) break;
    }
    std::ranges::copy(searches_[task].precedents, std::back_inserter(leads.borrowed));
    return leads;
  }

  [[nodiscard]] std::vector<Contest::Standing> finalists(size_t task) const {
    if (summary_.tasks[task].trials == 0) return {};
    return searches_[task].contest.finalists();
  }

  [[nodiscard]] double seconds_for_finals() const {
    double seconds = 0;
    for (size_t task = 0; task < tasks_.size(); ++task) {
      seconds += static_cast<double>(finalists(task).size()) *
                 searches_[task].contest.race_seconds(Effort::Confirm);
    }
    return seconds;
  }

  void run_finals() {
    budget_.reserve(0);
    const auto share = [&](size_t task) {
      return static_cast<double>(tasks_[task].uses) * summary_.tasks[task].seconds;
    };
    for_each_task(tasks_by(share), [&](size_t task) {
      Contest& contest = searches_[task].contest;
      for (const Contest::Standing& finalist : finalists(task)) {
        if (!budget_.allows(contest.race_seconds(Effort::Confirm))) break;
        unless_runner_is_lost([&] { contest.run_final(finalist); });
      }
    });
  }

  /// The tasks' positions, highest `score` first.
  [[nodiscard]] std::vector<size_t> tasks_by(const std::function<double(size_t)>& score) const {
    std::vector<std::pair<double, size_t>> scored;
    scored.reserve(tasks_.size());
    for (size_t task = 0; task < tasks_.size(); ++task) scored.emplace_back(-score(task), task);
    std::ranges::sort(scored);
    std::vector<size_t> order;
    order.reserve(scored.size());
    for (const auto& [ignored, task] : scored) order.push_back(task);
    return order;
  }

  void report() {
    summary_.trials = summary_.failed = summary_.wrong = 0;
    for (const TaskFigures& task : summary_.tasks) {
      summary_.trials += task.trials;
      summary_.failed += task.failed;
      summary_.wrong += task.wrong;
    }
    summary_.elapsed_seconds = budget_.elapsed();
    if (options_.on_progress) options_.on_progress(summary_);
  }

  const std::vector<TuningTask>& tasks_;
  const TuningSetup& options_;
  int lanes_;
  std::mutex ledger_;
  /// Guards the explorers, the strategies and the cost model. Its holder never waits for the
  /// ledger.
  std::mutex planning_;
  /// Those of the rounds under way that have yet to be measured.
  int64_t promised_trials_ = 0;
  Budget budget_;
  Scheduler scheduler_;
  std::unique_ptr<CostModel> model_;
  TuningSummary summary_;
  std::vector<TaskSearch> searches_;
};

}  // namespace

TuningSummary tune_tasks(const std::vector<TuningTask>& tasks, const TuningSetup& options,
                         const Database& database, DatabaseWriter& writer, Measurer& measurer) {
  return Tuner(tasks, options, writer, measurer).run(database);
}

}  // namespace hone
