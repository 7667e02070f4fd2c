#include "hone/driver/tune.h"

#include <algorithm>

#include "hone/core/clock.h"
#include "hone/driver/plan_search.h"
#include "tuning_session.h"
#include "tuning_tasks.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

/// `spent` has already been taken from the time.
TuningSummary tune_kernels(const Job& job, const TuningOptions& options,
                           const RunnerAccess& runners, Shard shard, Seconds spent) {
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
  if (setup.time) *setup.time -= spent;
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
  return tune_kernels(job, options, runners, shard, {});
}

TuningSummary tune_with_plan(Job& job, const TuningOptions& options, const RunnerAccess& runners,
                             Shard shard) {
  const std::optional<Seconds> time = with_a_budget(options).time;
  const Clock::time_point start = Clock::now();
  if (time && options.trials != 0 && shard.count == 1) {
    try {
      job = search_plan(job, *time / 3, runners);
    } catch (const Interrupted&) {
      return {.phase = TuningPhase::Done, .interrupted = true};
    }
  }
  return tune_kernels(job, options, runners, shard, Clock::now() - start);
}

}  // namespace hone
