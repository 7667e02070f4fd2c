#include "hone/driver/tune.h"

#include <algorithm>

#include "hone/core/clock.h"
#include "hone/driver/plan_search.h"
#include "tuning_session.h"
#include "tuning_tasks.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

/// Of the time, `spent` is gone, and `kept` is for later.
TuningSummary tune_kernels(const Job& job, const TuningOptions& options,
                           const RunnerAccess& runners, Shard shard, Seconds spent, Seconds kept) {
  if (!options.space || !options.make_strategy || !options.make_cost_model) {
    fail<UsageError>("tuning needs a space, a strategy and a cost model");
  }
  std::vector<TuningTask> tasks = bands_to_tune(job);
  std::erase_if(tasks, [&](const TuningTask& task) { return !shard.has(task.workload.key()); });
  const auto by_task = [&](TuningSummary summary) {
    summary.tasks = figures_by_task(summary.tasks);
    summary.elapsed_seconds += spent.count();
    return summary;
  };
  TuningSetup setup{with_a_budget(options)};
  if (setup.time) *setup.time -= spent + kept;
  setup.ends_without_gain = !options.time && !options.trials;
  if (options.on_progress)
    setup.on_progress = [&](const TuningSummary& now) { options.on_progress(by_task(now)); };
  return by_task(
      TuningSession(job.options(), std::move(tasks), runners, /*all_must_fit=*/true).run(setup));
}

}  // namespace

bool Shard::has(const std::string& key) const {
  constexpr size_t digits = 15;
  return std::stoll(key.substr(0, digits), nullptr, 16) % count == index;
}

TuningOptions with_a_budget(TuningOptions options) {
  if (!options.time && !options.trials) options.time = default_tuning_time;
  return options;
}

TuningSummary tune(const Job& job, const TuningOptions& options, const RunnerAccess& runners,
                   Shard shard) {
  return tune_kernels(job, options, runners, shard, {}, {});
}

TuningSummary tune_with_plan(Job& job, const TuningOptions& options, const RunnerAccess& runners,
                             Shard shard) {
  const std::optional<Seconds> time = with_a_budget(options).time;
  if (!time || options.trials == 0 || shard.count > 1) return tune(job, options, runners, shard);
  const Clock::time_point start = Clock::now();
  TuningSummary summary{.phase = TuningPhase::Done};
  try {
    job = search_plan(job, PlanAspect::Kernels, *time / 3, runners);
    const bool shares = can_search_plan(job, PlanAspect::Threads, *time / 10, runners);
    summary = tune_kernels(job, options, runners, shard, Clock::now() - start,
                           shares ? *time / 10 : Seconds());
    if (summary.interrupted) return summary;
    const Clock::time_point resumed = Clock::now();
    job = search_plan(job, PlanAspect::Threads, *time / 10, runners);
    summary.elapsed_seconds += seconds_since(resumed);
  } catch (const Interrupted&) {
    summary.interrupted = true;
  }
  return summary;
}

}  // namespace hone
