#include "tuning_session.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/core/wording.h"
#include "hone/database/similarity.h"
#include "hone/search/measurer.h"
#include "runner_fit.h"
#include "selection.h"

namespace hone {
namespace {

/// Stretches them for kernels so large that their plain loops need longer.
RunnerDeadlines stretched(RunnerDeadlines deadlines, const std::vector<TuningTask>& tasks) {
  constexpr double usual_flops = 2e10;
  double stretch = 1;
  for (const TuningTask& task : tasks) {
    stretch = std::max(stretch, task.workload.flops(task.sizes) / usual_flops);
  }
  for (double* seconds : {&deadlines.kernel, &deadlines.reference, &deadlines.reply})
    *seconds *= stretch;
  return deadlines;
}

/// Those of other models' workloads from which the tasks can take starting points.
std::set<std::string> related_keys(const std::vector<TuningTask>& tasks,
                                   const std::filesystem::path& database) {
  const Database catalogue = Database::load_workloads(database);
  std::set<std::string> keys;
  for (const TuningTask& task : tasks) {
    for (const std::string& key : similar_keys(task.workload.text(), catalogue.workloads()))
      keys.insert(key);
  }
  return keys;
}

}  // namespace

TuningSession::TuningSession(JobOptions setting, std::vector<TuningTask> tasks,
                             RunnerAccess runners, bool all_must_fit)
    : setting_(std::move(setting)),
      tasks_(std::move(tasks)),
      pool_(start_runners(std::move(runners)),
            {std::bind_front(objection, setting_.target, setting_.device), all_must_fit,
             setting_.on_notice, setting_.stop}),
      writer_(setting_.database.value()) {
  for (const auto& [endpoint, info] : pool_.members()) {
    if (setting_.target.threads <= info.cores) continue;
    setting_.on_notice(fmt::format("timing {} on {} of {}, which will mislead the search",
                                   counted(setting_.target.threads, "thread"),
                                   counted(info.cores, "core"), info.machine));
  }
}

RunnerAccess TuningSession::start_runners(RunnerAccess runners) {
  if (!setting_.database) fail<UsageError>("tuning needs a database folder");
  runners.deadlines = stretched(runners.deadlines, tasks_);
  if (!runners.endpoints.empty()) return runners;
  try {
    return own_runner_.emplace("", setting_.target.device).access(runners.deadlines);
  } catch (const Error& error) {
    fail("cannot tune for {}: {}", setting_.target.name, error.what());
  }
}

TuningSummary TuningSession::run(TuningSetup options) {
  RunnerMeasurer measurer(pool_, setting_.target, setting_.backends);
  options.backends = setting_.backends;
  options.target = setting_.target;
  if (setting_.target.is_gpu()) options.device = pool_.members().front().info.processor;
  options.stop = setting_.stop;
  options.on_notice = setting_.on_notice;
  const Database records =
      load_records(setting_, tasks_, related_keys(tasks_, setting_.database.value()));
  return tune_tasks(tasks_, options, records, writer_, measurer);
}

}  // namespace hone
