#include <fstream>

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

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Records are on disk as soon as they are made, so only the summary is lost if this runs out.
constexpr unsigned grace_seconds = 4;
/// Nobody is waiting, so a board gets the time to restart.
constexpr double reboot_seconds = 600;

void replace_file(const fs::path& path, const std::string& text) {
  PendingFile file(path);
  file.share_with_folder();
  file.write(text);
  file.commit();
}

/// The summaries' path, less its extension. Their folder is made.
std::string summary_stem(const NightlyFlags& flags, const fs::path& database, Shard shard) {
  const fs::path folder = flags.summary ? fs::absolute(*flags.summary) : database / "nightly";
  std::error_code ignored;
  // Whoever may write to the database may write here tomorrow.
  if (!flags.summary && fs::create_directory(folder, ignored)) {
    fs::permissions(folder, fs::status(database).permissions(), ignored);
  }
  make_writable_folder(folder);
  const std::string stem = folder / fs::path(flags.jobs).stem();
  return shard.count == 1 ? stem : fmt::format("{}-{}-of-{}", stem, shard.index, shard.count);
}

Night tune_listed(const std::vector<ListedJob>& jobs, const fs::path& database,
                  NightlyOptions options) {
  TargetResolver targets(options.runners, options.stop);
  std::vector<std::function<Job()>> openers;
  openers.reserve(jobs.size());
  for (const ListedJob& job : jobs) {
    openers.emplace_back([&] {
      print_message("model", job.name);
      return open_job(job.flags, database, options.stop, targets);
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
  const std::string stem = summary_stem(flags, database, options.shard);

  const Night night = tune_listed(jobs, database, options);

  const Json earlier =
      Json::parse(std::ifstream(stem + ".json"), nullptr, /*allow_exceptions=*/false);
  Json summary = summarise_night(jobs, night, options.shard, earlier);
  summary["database"] = database.string();
  summary["files"] = {stem + ".json", stem + ".md"};
  Report report = make_report(to_markdown(summary), summary);
  int64_t failures = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (night.jobs[i].error.empty()) continue;
    print_message("failed", fmt::format("{}: {}", jobs[i].name, night.jobs[i].error));
    ++failures;
  }
  if (failures > 0)
    report.failure = fmt::format("{} of {} failed", failures, counted(std::ssize(jobs), "job"));
  replace_file(stem + ".json", report.json + "\n");
  replace_file(stem + ".md", report.text);
  print_message("summary", stem + ".md");
  return report;
}

}  // namespace hone
