#include "hone/driver/tune.h"

#include <algorithm>

#include "tuning_session.h"
#include "tuning_tasks.h"

namespace hone {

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
  if (!options.space || !options.make_strategy || !options.make_cost_model) {
    fail<UsageError>("tuning needs a space, a strategy and a cost model");
  }
  std::vector<TuningTask> tasks = bands_to_tune(job);
  std::erase_if(tasks, [&](const TuningTask& task) { return !shard.has(task.workload.key()); });
  const auto by_task = [](TuningSummary summary) {
    summary.tasks = figures_by_task(summary.tasks);
    return summary;
  };
  TuningSetup setup{with_a_budget(options)};
  setup.ends_without_gain = !options.time && !options.trials;
  if (options.on_progress)
    setup.on_progress = [&](const TuningSummary& now) { options.on_progress(by_task(now)); };
  return by_task(
      TuningSession(job.options(), std::move(tasks), runners, /*all_must_fit=*/true).run(setup));
}

}  // namespace hone
