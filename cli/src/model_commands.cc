// The commands that start from an ONNX model.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "compile_cache.h"
#include "console.h"
#include "hone/cli/flag_values.h"
#include "hone/core/output_file.h"
#include "hone/core/overwrite_guard.h"
#include "hone/core/wording.h"
#include "hone/database/folder.h"
#include "hone/driver/compile.h"
#include "hone/driver/model_race.h"
#include "hone/driver/report.h"
#include "hone/driver/show.h"
#include "hone/driver/target_resolver.h"
#include "hone/driver/tune.h"
#include "hone/ir/printer.h"
#include "job_flags.h"
#include "json_report.h"
#include "progress.h"
#include "signals.h"

namespace hone {
namespace {

const std::map<std::string, View> views = {{"graph", View::Workload},
                                           {"trace", View::Trace},
                                           {"loops", View::Loops},
                                           {"source", View::Source},
                                           {"asm", View::Assembly}};

Job announce(Job job, const ModelFlags& flags) {
  print_message("target", describe(job.target()));
  print_message("database", database_path(flags.database).string() +
                                (job.options().database ? "" : " (none yet)"));
  return job;
}

/// For the commands that only read the database.
Job open_existing(const ModelFlags& flags, const std::atomic<bool>* stop = nullptr) {
  TargetResolver targets;
  return announce(
      {flags.model, job_options(flags, existing_database(flags.database), stop, targets)}, flags);
}

/// Adds the fields that all of these commands have.
Report job_report(const Job& job, const ModelFlags& flags, std::string text, const Json& fields) {
  Json json = {{"target", job.target().name},
               {"threads", job.target().threads},
               {"database", database_path(flags.database).string()},
               {"plan", job.plan().decisions}};
  json.update(fields);
  return make_report(std::move(text), json);
}

/// Adds the result's fields to `json`, and returns a line about it.
std::string describe_compilation(const Job& job, const Compilation& compilation, Json& json) {
  json["files"] = compilation.files;
  const ModelMetadata& metadata = job.plan().metadata;
  json["metadata"] = {{"producer_name", metadata.producer_name},
                      {"domain", metadata.domain},
                      {"description", metadata.doc_string},
                      {"version", metadata.model_version},
                      {"graph_name", metadata.graph_name},
                      {"graph_description", metadata.graph_doc_string},
                      {"custom_metadata_map", metadata.metadata_props}};
  json["kernels"] = Json::array();
  int tuned = 0;
  for (size_t i = 0; i < compilation.kernels.size(); ++i) {
    const CompiledKernel& kernel = compilation.kernels[i];
    if (kernel.from_database) ++tuned;
    json["kernels"].push_back({{"key", job.tasks()[i].workload.key()},
                               {"name", job.tasks()[i].name},
                               {"source", kernel.backend         ? "library"
                                          : kernel.from_database ? "database"
                                                                 : "default"},
                               {"trials", kernel.trials},
                               {"rewritten", kernel.rewritten}});
    if (kernel.backend) json["kernels"].back()["backend"] = *kernel.backend;
  }
  return fmt::format("wrote {}: {}, {} from the database\n",
                     fmt::join(json["files"].get<std::vector<std::string>>(), " and "),
                     counted(std::ssize(compilation.kernels), "kernel"), tuned);
}

Json to_json(const TuningSummary& summary) {
  Json tasks = Json::array();
  for (const TaskFigures& task : summary.tasks) {
    tasks.push_back({{"key", task.key},
                     {"name", task.name},
                     {"trials", task.trials},
                     {"uses", task.uses},
                     {"ms", task.seconds * 1e3},
                     {"gain", task.gain}});
  }
  return {{"trials", summary.trials},
          {"failed", summary.failed},
          {"wrong", summary.wrong},
          {"doubted", summary.doubted},
          {"search_seconds", summary.elapsed_seconds},
          {"interrupted", summary.interrupted},
          {"tasks", tasks}};
}

/// Adds the result to `json`, and returns a line about it.
std::string describe_race(const RaceOutcome& race, Json& json) {
  json["speedup"] = to_json(race.speedup);
  if (!race.speedup) return fmt::format("the whole model was not raced: {}\n", race.obstacle);
  if (race.speedup == Speedup{}) return "no gain: the model keeps its default schedules\n";
  return fmt::format("the whole model is {:.2f}x as fast as untuned ({:.2f} to {:.2f})\n",
                     race.speedup->median, race.speedup->low, race.speedup->high);
}

TuningSummary tune_with_progress(Job& job, TuningOptions options, const RunnerAccess& runners,
                                 Shard shard) {
  ProgressDisplay display(with_a_budget(options));
  options.on_progress = [&](const TuningSummary& summary) { display.update(summary); };
  return tune_with_plan(job, options, runners, shard);
}

std::vector<int> layout_free_positions(const Workload& workload) {
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(workload.operands()); ++i) {
    if (workload.operands()[i].layout_free) positions.push_back(i);
  }
  return positions;
}

/// "[1, 8] [8, 4]* -> [1, 4]"
std::string signature(const Workload& workload) {
  std::string text;
  for (const Operand& operand : workload.operands()) {
    text += fmt::format("{}{} ", operand.tensor.shape(), operand.layout_free ? "*" : "");
  }
  text += "->";
  for (const Tensor& result : workload.results()) text += " " + to_string(result.shape());
  return text;
}

}  // namespace

Report tune_command(const ModelFlags& model, const SearchFlags& search, const TuneFlags& flags) {
  TuningOptions options{.trials = flags.trials, .seed = search.seed};
  if (search.time) options.time = parse_duration(*search.time);
  const Shard shard = search.shard ? parse_shard(*search.shard) : Shard();
  const RunnerAccess runners = runners_of(search);
  const std::atomic<bool>& stop = catch_stop_signals();
  TargetResolver targets(runners, &stop);
  Job job = announce({model.model, job_options(model, database_path(model.database), &stop, targets,
                                               search.token_file)},
                     model);
  if (flags.output) check_destination(job, *flags.output);

  const TuningSummary summary = tune_with_progress(job, options, runners, shard);
  Json json = to_json(summary);
  std::string text = task_table(summary).text() + totals(summary) + "\n";
  json["speedup"] = nullptr;
  try {
    if (!summary.interrupted && shard.count == 1) {
      print_message("tuning", "racing the whole model");
      text += describe_race(race_whole_model(job), json);
    }
  } catch (const Interrupted&) {
    json["interrupted"] = true;
  }
  if (!job.plan().decisions.empty())
    text += fmt::format("plan: {}\n", fmt::join(job.plan().decisions, ", "));
  if (json["interrupted"] == true) {
    print_message("note", "interrupted; everything measured is in the database");
  } else if (flags.output) {
    text += describe_compilation(job, compile(job, {*flags.output, /*strict=*/true}), json);
  }
  return job_report(job, model, text, json);
}

Report compile_command(const ModelFlags& model, const CompileFlags& flags) {
  const auto write = [&](const Job& job, const std::filesystem::path& library) {
    Json json;
    const std::string text = describe_compilation(job, compile(job, {library, flags.strict}), json);
    return job_report(job, model, text, json);
  };
  if (flags.is_cached) return compile_into_cache(model, flags.output, write);
  return write(open_existing(model, &catch_stop_signals()), flags.output);
}

Report tasks_command(const ModelFlags& model) {
  const Job job = open_existing(model);
  Table table({"key", "task", ">uses", ">MFLOP", "shapes (* is layout-free)"});
  Json tasks = Json::array();
  for (const TuningTask& task : job.tasks()) {
    const double flops = task.workload.flops(task.sizes);
    table.add({short_key(task.workload.key()), task.name, std::to_string(task.uses),
               fmt::format("{:.2f}", flops / 1e6), signature(task.workload)});
    tasks.push_back({{"key", task.workload.key()},
                     {"name", task.name},
                     {"uses", task.uses},
                     {"flops", std::llround(flops)},
                     {"layout_free", layout_free_positions(task.workload)}});
  }
  return job_report(job, model, table.text(), {{"tasks", tasks}});
}

Report show_command(const ModelFlags& model, const ShowFlags& flags) {
  const View view = views.at(flags.view);
  if (flags.after && view != View::Loops) fail<UsageError>("--after goes only with --as loops");
  const Job job = open_existing(model);
  std::vector<size_t> positions(job.tasks().size());
  std::iota(positions.begin(), positions.end(), 0);
  if (flags.task) positions = {find_task(job, *flags.task)};

  const std::vector<std::string> listings = show(job, positions, view, flags.after);
  std::string text = view == View::Workload && !flags.task ? to_string(job.plan()) : "";
  const bool is_gpu_code =
      job.target().is_gpu() && (view == View::Source || view == View::Assembly);
  const char* comment = is_gpu_code ? "//" : view == View::Source ? ";" : "#";
  Json tasks = Json::array();
  for (size_t i = 0; i < positions.size(); ++i) {
    const TuningTask& task = job.tasks()[positions[i]];
    if (!text.empty()) text += "\n";
    text += fmt::format("{} {} {}\n{}", comment, task.name, task.workload.key(), listings[i]);
    tasks.push_back({{"key", task.workload.key()}, {"name", task.name}, {"text", listings[i]}});
  }
  return job_report(job, model, text, {{"text", text}, {"tasks", tasks}});
}

Report report_command(const ModelFlags& model, const std::string& output) {
  const std::filesystem::path database = database_path(model.database);
  if (output.ends_with(".onnx") || output.ends_with(".jsonl")) {
    fail<UsageError>("-o {}: a report is HTML, and should not replace such a file", output);
  }
  if (output.empty()) fail<UsageError>("-o needs the name of a file");
  prepare_folder(std::filesystem::absolute(output).parent_path());
  const auto check_output = [&](std::vector<std::filesystem::path> inputs) {
    OverwriteGuard(std::move(inputs), "give the report another name").check_named(output);
  };
  PendingFile file(output);
  if (!model.model.empty()) {
    const Job job = open_existing(model);
    check_output(job.input_files());
    file.write(report_page(job, std::filesystem::path(model.model).filename()));
  } else {
    print_message("database", database.string());
    check_output(record_files(existing_database(database).value()));
    file.write(report_page(database));
  }
  file.commit();
  return make_report(fmt::format("wrote {}\n", output),
                     {{"database", database.string()}, {"files", {output}}});
}

std::vector<std::string> view_names() {
  std::vector<std::string> names;
  names.reserve(views.size());
  for (const auto& [name, view] : views) names.push_back(name);
  return names;
}

}  // namespace hone
