#include "task_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "history.h"
#include "hone/core/fail.h"
#include "hone/core/parallel.h"
#include "hone/space/defaults.h"

namespace hone {
namespace {

/// A strategy may be a user's, so the count and the novelty of its candidates are enforced here.
std::vector<Candidate> claim_new(SpaceExplorer& explorer, std::vector<Candidate> proposed,
                                 size_t count) {
  std::vector<Candidate> claimed;
  for (Candidate& candidate : proposed) {
    if (candidate.hash != candidate.trace.hash()) {
      fail<UsageError>("a strategy must propose candidates as its explorer gave them");
    }
    if (claimed.size() < count && explorer.claim(candidate.hash))
      claimed.push_back(std::move(candidate));
  }
  return claimed;
}

/// Makes each prediction a ratio to the baseline, which the records keep for reports.
void predict_ratios(CostModel& model, std::vector<Candidate>& candidates, const Observation& best) {
  std::vector<Features> features{best.features};
  for (const Candidate& candidate : candidates) features.push_back(candidate.features);
  const std::vector<double> times = model.predict(features);
  for (size_t i = 0; i < candidates.size(); ++i) {
    candidates[i].predicted = times[i + 1] / times[0] * best.time;
  }
}

}  // namespace

TaskSearch::TaskSearch(const TuningTask& task, size_t position, TaskFigures& figures,
                       const SearchContext& context, std::unique_ptr<Strategy> strategy,
                       uint64_t seed)
    : task_(task),
      position_(position),
      figures_(figures),
      context_(context),
      explorer_(task, context.model,
                {.space = context.options.space,
                 .filter = context.options.filter,
                 .context = {context.options.target, task.sizes, task.cold_weights},
                 .seed = seed,
                 .should_stop = [this] { return !context_.budget.allows(); }}),
      strategy_(std::move(strategy)),
      records_(task, context.options, context.writer, figures),
      racer_(task, context.options, context.measurer, context.threads, records_),
      confirmation_(task, context.options.target, racer_, records_) {}

void TaskSearch::resume(const Database& database, size_t most_observations) {
  const Target& target = context_.options.target;
  const std::vector<Record> earlier = own_records(task_, database, context_.options.device);
  const Trace default_trace = explorer_.default_trace();
  const std::string default_hash = default_trace.hash();
  refuse_if_unusable(task_, default_hash, earlier, target);
  default_features_ = observation_of({default_trace}).features;

  for (const TimedSchedule& schedule : records_.resume(earlier, most_observations)) {
    // A library's time says nothing about loops.
    if (!schedule.trace.backend()) first_observations_.push_back(observation_of(schedule));
  }
  confirmation_.find_doubtful(earlier);
  stored_winners_ = winners_of_similar_workloads(task_, database, context_.options);
  observe_best(first_observations_.empty() ? Observation{position_, default_features_, 1}
                                           : first_observations_.front());

  const std::set<std::string> tried = tried_schedules(earlier, target);
  for (const std::string& hash : tried) explorer_.claim(hash);
  context_.scheduler.count(position_, std::ssize(tried));

  explorer_.claim(default_hash);
  const bool is_timed = std::ranges::any_of(earlier, [&](const Record& record) {
    return record.hash == default_hash && record.is_ok() && record.is_for(target);
  });
  if (!is_timed || first_observations_.empty()) default_build_ = racer_.build(default_trace);
}

void TaskSearch::measure_starting_points(const Database& database) {
  const TuningSetup& options = context_.options;
  if (default_build_) {
    despite_lost_runners([&] { measure_default(*default_build_); });
    default_build_.reset();
    if (first_observations_.empty()) first_observations_ = {{position_, default_features_, 1}};
  }
  if (options.retime_best) despite_lost_runners([&] { confirmation_.retime_earlier_best(); });
  for (const Backend& backend : options.backends) measure_library(backend);
  for (const RankedSchedule& ranked : best_on_other_devices(task_, database, options)) {
    if (!explorer_.claim(ranked.hash)) continue;
    if (const auto schedule = replayable(task_.workload, ranked)) {
      const Build build = racer_.build(schedule->trace);
      despite_lost_runners([&] { confirmation_.confirm(build); });
    }
  }
  reported_gain_ = figures_.gain;
}

void TaskSearch::measure_default(const Build& build) {
  const Record record =
      records_.has_baseline() ? measure_in_full(build) : records_.add(racer_.run_first(build));
  if (record.is_ok()) return;
  fail("the default schedule of {} ({}) is unusable, with status {}: {}", task_.name, record.key,
       record.status, record.detail);
}

void TaskSearch::measure_library(const Backend& backend) {
  const auto trace =
      offloaded_trace(task_.workload, {context_.options.target, task_.sizes}, backend);
  if (!trace || !explorer_.claim(trace->hash())) return;
  const Build build = racer_.build(*trace);
  // That is a fault of this machine's set-up, and no record should hold it against the schedule.
  if (!build.program) throw Error(build.error);
  Record record;
  despite_lost_runners([&] { record = measure_in_full(build); });
  if (record.is_ok()) return;
  context_.options.on_notice(fmt::format("the backend {} will not be used for {}: {}",
                                         trace->backend().value_or(""), task_.name, record.detail));
}

Record TaskSearch::measure_in_full(const Build& build) {
  const Record record = records_.add(measure(build));
  return looks_faster(record) ? confirm_lead(build) : record;
}

std::vector<Candidate> TaskSearch::propose(int64_t count, std::vector<Decisions> borrowed) {
  std::ranges::copy(stored_winners_, std::back_inserter(borrowed));
  const Leads leads{fastest_traces(), std::move(borrowed)};
  const Observation best = best_observation_;
  std::vector<Candidate> candidates;
  context_.threads.planning([&] {
    candidates = claim_new(explorer_,
                           explorer_.points_at(favoured_decisions(context_.options.target)), count);
    if (const size_t rest = count - candidates.size(); rest > 0) {
      std::ranges::move(claim_new(explorer_, strategy_->propose(explorer_, leads, rest), rest),
                        std::back_inserter(candidates));
    }
    predict_ratios(context_.model, candidates, best);
  });
  // An explorer also gives nothing once time is up.
  if (candidates.empty() && context_.budget.allows()) mark_exhausted();
  return candidates;
}

std::vector<Trace> TaskSearch::fastest_traces() const {
  std::vector<Trace> traces;
  for (const TimedSchedule& schedule : records_.fastest()) {
    if (!schedule.trace.backend()) traces.push_back(schedule.trace);
  }
  if (traces.empty()) traces.push_back(explorer_.default_trace());
  return traces;
}

void TaskSearch::mark_exhausted() {
  figures_.exhausted = true;
  std::string refusal;
  context_.threads.planning([&] { refusal = explorer_.only_refusal(); });
  if (refusal.empty()) return;
  context_.options.on_notice(
      fmt::format("only the default schedule of {} could be measured; another was refused: {}",
                  task_.name, refusal));
}

std::vector<Build> TaskSearch::build(const std::vector<Candidate>& candidates) {
  std::vector<std::optional<Build>> attempts(candidates.size());
  context_.threads.meanwhile([&] {
    parallel_for(candidates.size(), [&](size_t i) {
      if (context_.budget.allows()) attempts[i] = racer_.build(candidates[i].trace);
    });
  });
  std::vector<Build> builds;
  for (size_t i = 0; i < attempts.size() && attempts[i]; ++i) {
    builds.push_back(std::move(*attempts[i]));
    builds.back().predicted_ratio = candidates[i].predicted;
  }
  return builds;
}

bool TaskSearch::has_time_for(Effort effort) const {
  return context_.budget.allows(racer_.race_seconds(effort));
}

Outcome TaskSearch::measure(const Build& candidate) {
  return racer_.race(candidate, Control::Best, Effort::Search);
}

Record TaskSearch::record_trial(const Outcome& outcome) {
  Record record = records_.add(outcome);
  ++figures_.trials;
  return record;
}

void TaskSearch::report_gain(int64_t trials) {
  const double before = std::exchange(reported_gain_, figures_.gain);
  context_.scheduler.report(position_, trials, figures_.gain / before);
  if (figures_.gain != before) observe_best(observation_of(records_.best()));
}

void TaskSearch::observe_best(const Observation& best) {
  best_observation_ = best;
  context_.scheduler.set_work(position_, best.features);
}

Observation TaskSearch::observation_of(const TimedSchedule& schedule) const {
  return {position_, features_of(replay(task_.workload, schedule.trace), explorer_.context()),
          schedule.ratio};
}

std::vector<TimedSchedule> TaskSearch::finalists() const {
  return figures_.trials > 0 ? confirmation_.finalists() : std::vector<TimedSchedule>{};
}

double TaskSearch::seconds_for_finals() const {
  return static_cast<double>(finalists().size()) * racer_.race_seconds(Effort::Confirm);
}

void TaskSearch::run_finals() {
  for (const TimedSchedule& finalist : finalists()) {
    if (!has_time_for(Effort::Confirm)) return;
    unless_runner_is_lost([&] { confirmation_.retime(finalist); });
  }
}

double TaskSearch::distance_to(const TaskSearch& other) const {
  const auto& ours = default_features_.traits.values;
  const auto& theirs = other.default_features_.traits.values;
  double sum = 0;
  for (size_t i = 0; i < ours.size(); ++i)
    sum += std::abs(std::log1p(ours[i]) - std::log1p(theirs[i]));
  return sum;
}

}  // namespace hone
