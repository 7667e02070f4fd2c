#include <algorithm>

#include "console.h"
#include "hone/cli/flag_values.h"
#include "hone/core/output_file.h"
#include "hone/core/wording.h"
#include "hone/database/folder.h"
#include "hone/driver/target_resolver.h"
#include "job_flags.h"
#include "night_summary.h"
#include "progress.h"
#include "signals.h"
#include "summary_files.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Records are on disk as soon as they are made, so only the summary is lost if this runs out.
constexpr unsigned grace_seconds = 4;
/// Nobody is waiting, so a board gets the time to restart.
constexpr double reboot_seconds = 600;

/// Adds to `inputs` the files of each job, as it is opened.
Night tune_listed(const std::vector<ListedJob>& jobs, const fs::path& database,
                  NightlyOptions options, std::vector<fs::path>& inputs) {
  TargetResolver targets(options.runners, options.stop);
  std::vector<std::function<Job()>> openers;
  openers.reserve(jobs.size());
  for (const ListedJob& job : jobs) {
    openers.emplace_back([&] {
      print_message("model", job.name);
      inputs.emplace_back(job.flags.model);  // even if it does not open
      Job opened(job.flags.model, job_options(job.flags, database, options.stop, targets));
      std::ranges::copy(opened.input_files(), std::back_inserter(inputs));
      return opened;
    });
  }
  std::optional<ProgressDisplay> display;
  options.on_run = [&](const Target& target, TuningOptions& run) {
    print_message("target", describe(target));
    display.emplace(run);
    run.on_progress = [&](const TuningSummary& summary) { display->update(summary); };
  };
  return tune_nightly(openers, options);
}

}  // namespace

Report nightly_command(const NightlyFlags& flags, const SearchFlags& search,
                       const std::optional<std::string>& database_flag) {
  NightlyOptions options{.seed = search.seed,
                         .shard = search.shard ? parse_shard(*search.shard) : slurm_shard(),
                         .runners = runners_of(search, {.outage = reboot_seconds}),
                         .stop = &catch_stop_signals(grace_seconds)};
  if (search.time) options.time = parse_duration(*search.time);
  const std::vector<ListedJob> jobs = read_jobs_file(flags.jobs);
  const fs::path database = database_path(database_flag);
  print_message("database", database.string());
  make_writable_folder(database);
  const SummaryFiles files(flags, database, options.shard);
  std::vector<fs::path> inputs = {flags.jobs, search.token_file};
  options.on_opened = [&] { files.check_replaceable(inputs); };

  const Night night = tune_listed(jobs, database, options, inputs);

  // Hours have passed, in which a file may have appeared.
  files.check_replaceable(inputs);
  Json summary = summarise_night(jobs, night, options.shard, files.read_earlier());
  summary["database"] = database.string();
  summary["files"] = {files.json(), files.markdown()};
  Report report = make_report(to_markdown(summary), summary);
  int64_t failures = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (night.jobs[i].error.empty()) continue;
    print_message("failed", fmt::format("{}: {}", jobs[i].name, night.jobs[i].error));
    ++failures;
  }
  if (failures > 0)
    report.failure = fmt::format("{} of {} failed", failures, counted(std::ssize(jobs), "job"));
  files.write(report);
  print_message("summary", files.markdown());
  return report;
}

}  // namespace hone
