#include "night_summary.h"

#include <ctime>
#include <map>

#include "hone/core/utc.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

constexpr int summary_format = 1;
constexpr std::string_view markdown_title = "# Tuning of ";

/// Each task's `{schedule, gain}` as of the last night that saw it, by `place_of`.
using Baseline = std::map<std::string, Json>;

std::string place_of(const Json& job, const Json& task) {
  return fmt::format("{} {} {}", job["target"].get<std::string>(), job["threads"].get<int>(),
                     task["key"].get<std::string>());
}

/// A summary that cannot be understood is like none.
Baseline baseline_of(const Json& earlier, const std::string& name) {
  Baseline baseline;
  try {
    for (const auto& task : earlier.at("baselines").at(name).items()) {
      baseline[task.key()] = {{"schedule", task.value().at("schedule").get<std::string>()},
                              {"gain", task.value().at("gain").get<double>()}};
    }
  } catch (const Json::exception&) {
    return {};
  }
  return baseline;
}

Json summarise_job(const ListedJob& listed, const JobOutcome& outcome, const Baseline& baseline) {
  Json job = {{"name", listed.name},
              {"model", listed.flags.model},
              {"target", outcome.target ? outcome.target->name : listed.flags.target},
              {"threads", outcome.target ? outcome.target->threads : 0},
              {"error", outcome.error.empty() ? Json() : Json(outcome.error)}};
  // Each is what the model's kernels would take at tonight's speed of the machine.
  double now = 0;
  double last_night = 0;
  double untuned = 0;
  Json tasks = Json::array();
  for (const TaskFigures& figures : outcome.tasks) {
    Json task = {{"key", figures.key},          {"name", figures.name},
                 {"uses", figures.uses},        {"trials", figures.trials},
                 {"ms", figures.seconds * 1e3}, {"schedule", figures.schedule},
                 {"gain", figures.gain}};
    const auto found = baseline.find(place_of(job, task));
    const bool is_new = found == baseline.end();
    const bool changed =
        !figures.schedule.empty() && (is_new || found->second["schedule"] != figures.schedule);
    task["before"] = is_new ? Json() : found->second;
    task["changed"] = changed;
    tasks.push_back(std::move(task));

    const double seconds = static_cast<double>(figures.uses) * figures.seconds;
    const double gain_before = is_new ? 1 : found->second["gain"].get<double>();
    now += seconds;
    untuned += seconds * figures.gain;
    last_night += changed ? seconds * figures.gain / gain_before : seconds;
  }
  job["ms"] = now * 1e3;
  job["gain"] = now > 0 ? untuned / now : 1;
  job["gain_since_last"] = now > 0 ? last_night / now : 1;
  job["speedup"] = to_json(outcome.speedup);
  job["tasks"] = std::move(tasks);
  return job;
}

/// Names come from users and models, and must stay text.
std::string cell(const Json& text) {
  std::string escaped;
  for (const char letter : text.get<std::string>()) {
    if (std::string_view("\\|`*[]<>&").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

std::string job_cells(const Json& job) {
  return fmt::format("| {} | {} | {} |", cell(job["name"]), cell(job["target"]),
                     job["threads"].get<int>());
}

std::string speedup_cell(const Json& speedup) {
  if (speedup.is_null()) return "not raced";
  return fmt::format("{:.2f}x ({:.2f} to {:.2f})", speedup["median"].get<double>(),
                     speedup["low"].get<double>(), speedup["high"].get<double>());
}

std::string change_row(const Json& job, const Json& task) {
  const Json& before = task["before"];
  return fmt::format(
      "{} {} {} | {} | {:.2f}x |\n", job_cells(job), cell(task["name"]),
      short_key(task["key"].get<std::string>()),
      before.is_null() ? "new" : fmt::format("{:.2f}x", before["gain"].get<double>()),
      task["gain"].get<double>());
}

}  // namespace

Json summarise_night(const std::vector<ListedJob>& jobs, const Night& night, Shard shard,
                     const Json& earlier) {
  Json summary = {{"version", summary_format},
                  {"date", utc_now()},
                  {"shard", fmt::format("{}/{}", shard.index, shard.count)},
                  {"seconds", night.seconds},
                  {"interrupted", night.interrupted},
                  {"workloads", night.tasks},
                  {"trials", night.trials},
                  {"failed", night.failed},
                  {"wrong", night.wrong},
                  {"jobs", Json::array()}};
  std::map<std::string, Baseline> next;
  for (const ListedJob& job : jobs) next[job.name] = baseline_of(earlier, job.name);
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Json job = summarise_job(jobs[i], night.jobs[i], baseline_of(earlier, jobs[i].name));
    summary["jobs"].push_back(job);
    if (night.interrupted || !night.jobs[i].error.empty()) continue;
    for (const Json& task : job["tasks"]) {
      next[jobs[i].name][place_of(job, task)] = {{"schedule", task["schedule"]},
                                                 {"gain", task["gain"]}};
    }
  }
  summary["baselines"] = next;
  return summary;
}

std::string to_markdown(const Json& summary) {
  std::string jobs;
  std::string failures;
  std::string changes;
  for (const Json& job : summary["jobs"]) {
    if (!job["error"].is_null()) {
      failures += fmt::format("- {}, on {}: {}\n", cell(job["name"]), cell(job["target"]),
                              cell(job["error"]));
      continue;
    }
    jobs += fmt::format("{} {} | {:.2f}x | {} |\n", job_cells(job),
                        format_seconds(job["ms"].get<double>() / 1e3),
                        job["gain_since_last"].get<double>(), speedup_cell(job["speedup"]));
    for (const Json& task : job["tasks"]) {
      if (task["changed"] == true) changes += change_row(job, task);
    }
  }

  std::string text = fmt::format(
      "{}{}{}\n\n{} of {} in {:.0f} s; {} failed and {} wrong.{}\n", markdown_title,
      cell(summary["date"]), summary["shard"] == "0/1" ? "" : ", shard " + cell(summary["shard"]),
      counted(summary["trials"].get<int64_t>(), "trial"),
      counted(summary["workloads"].get<int64_t>(), "workload"), summary["seconds"].get<double>(),
      summary["failed"].get<int64_t>(), summary["wrong"].get<int64_t>(),
      summary["interrupted"] == true ? " It was interrupted." : "");
  if (!failures.empty()) text += "\n## Failures\n\n" + failures;
  if (!jobs.empty()) {
    text +=
        "\n## Models\n\n| Model | Target | Threads | Kernels take | Their gain since last night | "
        "Model over untuned |\n| --- | --- | ---: | ---: | ---: | ---: |\n" +
        jobs;
  }
  if (changes.empty()) return text + "\nNo schedule changed.\n";
  return text +
         "\n## Changed schedules\n\n| Model | Target | Threads | Task | Gain before | Gain now |\n"
         "| --- | --- | ---: | --- | ---: | ---: |\n" +
         changes;
}

bool is_summary(const Json& json) {
  return json.contains("version") && json.contains("shard") && json.contains("baselines");
}

bool is_markdown_summary(std::string_view start_of_text) {
  if (!start_of_text.starts_with(markdown_title)) return false;
  const std::string rest(start_of_text.substr(markdown_title.size()));
  std::tm date{};
  return strptime(rest.c_str(), iso_time, &date) != nullptr;
}

}  // namespace hone
