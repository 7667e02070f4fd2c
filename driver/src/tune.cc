#include "hone/driver/tune.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/core/wording.h"
#include "hone/database/similarity.h"
#include "hone/database/writer.h"
#include "hone/runner/local_runner.h"
#include "hone/search/measurer.h"
#include "selection.h"

namespace hone {
namespace {

void check_runner(const RunnerInfo& runner, const Job& job) {
  const Target& target = job.target();
  if (target.device != runner.device ||
      !runs_capability(runner.capability, target.gpu.capability)) {
    fail("cannot tune for {}: the runner on {} uses {} ({}{})", target.name, runner.machine,
         runner.processor, to_string(runner.device),
         runner.device == DeviceKind::Cuda ? fmt::format(":sm_{}", runner.capability) : "");
  }
  if (target.architecture != runner.architecture) {
    fail("cannot tune for {}: it is {}, but the runner on {} is {}", target.name,
         to_string(target.architecture), runner.machine, to_string(runner.architecture));
  }
  std::vector<std::string> missing;
  std::ranges::set_difference(target.features, runner.features, std::back_inserter(missing));
  if (!missing.empty()) {
    fail("cannot tune for {}: the runner on {} lacks {}", target.name, runner.machine,
         fmt::to_string(fmt::join(missing, ", ")));
  }
  if (target.threads > runner.cores) {
    job.options().on_notice(fmt::format("timing {} on {}, which will mislead the search",
                                        counted(target.threads, "thread"),
                                        counted(runner.cores, "core")));
  }
}

/// The usual deadlines, stretched for kernels so large that their plain loops need longer.
RunnerDeadlines deadlines_for(const Job& job) {
  constexpr double usual_flops = 2e10;
  double stretch = 1;
  for (const TuningTask& task : job.tasks()) {
    stretch = std::max(stretch, task.workload.flops(typical_sizes(task)) / usual_flops);
  }
  RunnerDeadlines deadlines;
  for (double* seconds : {&deadlines.kernel, &deadlines.reference, &deadlines.reply})
    *seconds *= stretch;
  return deadlines;
}

/// Those of other models' workloads from which the job's tasks can take starting points.
std::set<std::string> related_keys(const Job& job, const std::filesystem::path& database) {
  const Database catalogue = Database::load_workloads(database);
  std::set<std::string> keys;
  for (const TuningTask& task : job.tasks()) {
    for (const std::string& key : similar_keys(task.workload.text(), catalogue.workloads()))
      keys.insert(key);
  }
  return keys;
}

}  // namespace

TuningSummary tune(const Job& job, TuningOptions options,
                   const std::optional<RemoteRunner>& remote) {
  if (!job.options().database) fail<UsageError>("tuning needs a database folder");
  std::optional<LocalRunner> process;
  try {
    if (!remote) process.emplace("", job.target().device);
  } catch (const Error& error) {
    fail("cannot tune for {}: {}", job.target().name, error.what());
  }
  RunnerClient runner = remote ? RunnerClient(remote->endpoint, remote->token, deadlines_for(job))
                               : process->connect(deadlines_for(job));
  check_runner(runner.info(), job);

  DatabaseWriter writer(*job.options().database);
  RunnerMeasurer measurer(runner, job.target(), job.options().backends);
  options.backends = job.options().backends;
  options.target = job.target();
  options.stop = job.options().stop;
  options.on_notice = job.options().on_notice;
  const Database records = load_records(job, related_keys(job, *job.options().database));
  return tune_tasks(job.tasks(), options, records, writer, measurer);
}

}  // namespace hone
