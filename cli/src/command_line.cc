// The flags of each command.
#include "command_line.h"

#include <CLI/CLI.hpp>

#include "hone/codegen/backend.h"
#include "hone/core/fail.h"
#include "hone/core/precision.h"
#include "hone/runtime/thread_pool.h"
#include "hone/target/names.h"
#include "json_report.h"
#include "syntax.h"

namespace hone {
namespace {

Syntax syntax_of(const CLI::App& command) {
  static const std::map<std::string, std::vector<std::string> (*)()> values{
      {"target", target_names},
      {"offload", backend_names},
      {"as", view_names},
      {"precision", precision_names}};
  Syntax syntax{command.get_name()};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;  // hidden
    Syntax::Flag flag{option->get_items_expected_max() > 0};
    if (values.contains(option->get_single_name()))
      flag.values = values.at(option->get_single_name());
    for (const std::string& name : option->get_lnames()) syntax.flags["--" + name] = flag;
    for (const std::string& name : option->get_snames()) syntax.flags["-" + name] = flag;
  }
  for (const CLI::App* inner : command.get_subcommands({}))
    syntax.commands.push_back(syntax_of(*inner));
  return syntax;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hone " HONE_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Run `tune SUBCOMMAND --help` for its flags. Exit status: 0 done, 1 failed, 2 wrong\n"
        "usage, 128 plus the signal when interrupted.");
    add_tune();
    add_compile();
    add_tasks();
    add_show();
    add_run();
    add_verify();
    add_database();
    add_nightly();
    add_report();
    add_completion();
  }

  Report run(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (!words.empty() && words[0] == "__complete") {
      std::string lines;
      for (const std::string& word : completions(syntax_of(app_), std::span(words).subspan(1)))
        lines += word + "\n";
      return {lines};
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);  // prints the help or the version
      return {};
    } catch (const CLI::ParseError& error) {
      refuse_slips(syntax_of(app_), words);
      throw UsageError(error.what());
    }
    if (!command_) {
      if (model_.model.empty()) fail<UsageError>("name a model or a command; see `tune --help`");
      if (std::error_code ignored; !std::filesystem::exists(model_.model, ignored))
        refuse_slips(syntax_of(app_), words);
      return tune_command(model_, search_, tune_);
    }
    for (const CLI::Option* option : app_.get_options()) {
      if (option->count() > 0 && option->get_name() != "--json") {
        fail<UsageError>("the command must come first, before {}", option->get_name());
      }
    }
    return command_();
  }

 private:
  CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& summary,
                        const std::function<Report()>& command) {
    CLI::App& added = *parent.add_subcommand(name, summary)->footer("");
    added.callback([this, command] { command_ = command; });
    add_json(added);
    return added;
  }

  static void add_json(CLI::App& command) {
    command.add_flag("--json")
        ->description("Print the result as one JSON object")
        ->disable_flag_override();
  }

  static CLI::Option* add_list(CLI::App& command, const std::string& name, const std::string& value,
                               std::vector<std::string>& values, const std::string& help) {
    return command.add_option(name, values, help)->option_text(value)->allow_extra_args(false);
  }

  static void add_threads(CLI::App& command, std::optional<int>& threads, const std::string& help) {
    command.add_option("--threads", threads, help)
        ->option_text("N")
        ->check(CLI::Range(1, ThreadPool::max_threads));
  }

  void add_database_flag(CLI::App& command) {
    command.add_option("--db", model_.database, "The folder of tuning records (./tuning-db)")
        ->option_text("DIR");
  }

  /// Returns the model's own argument.
  CLI::Option* add_model_flags(CLI::App& command) {
    command
        .add_option("--target", model_.target,
                    "native (the default), an LLVM processor name, a cloud tag, cuda, cuda:sm_90, "
                    "opencl or a JSON file")
        ->option_text("TARGET");
    add_database_flag(command);
    add_threads(command, model_.threads, "The threads to run on (all that this process may use)");
    add_list(command, "--dim", "NAME=SIZE", model_.dims,
             "Fix a symbolic extent (batch=8), give its range (batch=1..64), or list the sizes to "
             "tune it for (batch=1,8,64)");
    add_list(command, "--input", "NAME=FILE.npy", model_.sample,
             "An input of a sample, whose sizes are tuned for and on which the model is raced");
    command
        .add_option("--precision", model_.precision,
                    "Round the operands of products to fp16, bf16 or tf32")
        ->option_text("fp16")
        ->check(CLI::IsMember(precision_names()));
    add_list(command, "--offload", "BACKEND", model_.backends,
             "Let a library compute what it can: cblas, cublaslt, cutlass, cudnn or a JSON file");
    return command.add_option("MODEL.onnx", model_.model, "The model")->option_text(" ");
  }

  /// Returns --shard.
  CLI::Option* add_search_flags(CLI::App& command, const std::string& default_time) {
    command.add_option("--time", search_.time, "How long to search: 90s, 5m, 1h " + default_time)
        ->option_text("TIME");
    command.add_option("--seed", search_.seed, "The seed of the search (0)")->option_text("N");
    CLI::Option* runner = add_list(command, "--runner", "HOST:PORT", search_.runners,
                                   "A tune-runner to measure on; repeat it (one of its own)");
    runner->needs(command.add_option("--token-file", search_.token_file, "The runners' secret")
                      ->option_text("FILE")
                      ->needs(runner));
    add_list(command, "--deadline", "NAME=TIME", search_.deadlines,
             "connect (10s), silence (10s), kernel (10s), reference (2m), reply (10m) or outage "
             "(30s; nightly 10m)");
    return command.add_option("--shard", search_.shard, "Tune only part I of N, counted from 0")
        ->option_text("I/N");
  }

  void add_tune() {
    add_json(app_);
    add_model_flags(app_);
    CLI::Option* shard = add_search_flags(app_, "(60s, unless --trials is given)");
    app_.add_option("--trials", tune_.trials, "How many candidates to measure")
        ->option_text("N")
        ->check(CLI::Range(0, INT32_MAX));
    app_.add_option("-o,--output", tune_.output, "Then compile to OUT.so and OUT.weights")
        ->option_text("OUT.so")
        ->excludes(shard);
  }

  void add_nightly() {
    CLI::App& command =
        add_command(app_, "nightly", "Tune a list of models and targets within one budget",
                    [this] { return nightly_command(nightly_, search_, model_.database); });
    command.add_option("JOBS.json", nightly_.jobs, "The list")->option_text(" ")->required();
    add_database_flag(command);
    add_search_flags(command, "(8h)");
    command
        .add_option("--summary", nightly_.summary,
                    "Where the JSON and Markdown summaries go (nightly/, in the database)")
        ->option_text("DIR");
  }

  void add_compile() {
    CLI::App& command =
        add_command(app_, "compile", "Compile a model with its best recorded schedules",
                    [this] { return compile_command(model_, compile_); });
    add_model_flags(command)->required();
    command.add_option("-o,--output", compile_.output, "Write OUT.so and OUT.weights")
        ->option_text("OUT.so")
        ->required();
    command.add_flag("--strict", compile_.strict,
                     "Fail unless every task has a record for this target and thread count");
    command.add_flag("--cached", compile_.is_cached)->group("")->excludes("--strict");
  }

  void add_tasks() {
    CLI::App& command =
        add_command(app_, "tasks", "List a model's distinct workloads and their keys",
                    [this] { return tasks_command(model_); });
    add_model_flags(command)->required();
  }

  void add_show() {
    CLI::App& command = add_command(app_, "show", "Print a model at one stage of its compilation",
                                    [this] { return show_command(model_, show_); });
    add_model_flags(command)->required();
    command.add_option("--task", show_.task, "Only the task whose key starts with KEY")
        ->option_text("KEY");
    command
        .add_option("--as", show_.view,
                    "graph, trace, loops, source (LLVM IR, CUDA or OpenCL) or asm")
        ->option_text("STAGE")
        ->check(CLI::IsMember(view_names()))
        ->required();
    command
        .add_option("--after", show_.after,
                    "With --as loops, the loops after this pass of lowering")
        ->option_text("PASS");
  }

  void add_report() {
    CLI::App& command =
        add_command(app_, "report", "Write an HTML page on a model's records, or on all",
                    [this] { return report_command(model_, report_); });
    CLI::Option* model = add_model_flags(command);
    for (const char* flag :
         {"--target", "--threads", "--dim", "--input", "--precision", "--offload"}) {
      command.get_option(flag)->needs(model);
    }
    command.add_option("-o,--output", report_, "The page")->option_text("REPORT.html")->required();
  }

  void add_completion() {
    CLI::App& group =
        *app_.add_subcommand("completion", "Print a shell's completion script")->footer("");
    group.require_subcommand(1);
    for (const std::string& shell : shell_names()) {
      add_command(group, shell, "Print the script for " + shell, [shell] {
        const std::string script = completion_script(shell);
        return make_report(script, {{"script", script}});
      });
    }
  }

  void add_library_and_inputs(CLI::App& command) {
    command.add_option("MODEL.so", run_.library, "The compiled model")
        ->option_text(" ")
        ->required();
    CLI::Option* inputs = add_list(command, "--input", "NAME=FILE.npy", run_.inputs,
                                   "An input; with none, all are made up");
    add_list(command, "--dim", "NAME=SIZE", run_.dims, "A symbolic extent of the made-up inputs")
        ->excludes(inputs);
    command.add_option("--device", run_.device, "The index of the GPU to run on (0)")
        ->option_text("N")
        ->check(CLI::NonNegativeNumber);
  }

  void add_run() {
    CLI::App& command = add_command(app_, "run", "Run, check and time a compiled model",
                                    [this] { return run_command(run_); });
    add_library_and_inputs(command);
    add_list(command, "--expect", "NAME=FILE.npy", run_.expected,
             "Fail unless this output has these values, up to rounding");
    command
        .add_option("--output-dir", run_.output_folder,
                    "Where to write output_0.npy, ... (here, if inputs are given)")
        ->option_text("DIR");
    command.add_option("--repeat", run_.repeat, "Warm up, then time N inferences")
        ->option_text("N")
        ->check(CLI::Range(1, 100'000'000));
    add_threads(command, run_.threads, "The threads to run on (those it was compiled for)");
    command.add_flag("--profile", run_.profile, "Time each kernel call, and name its ONNX nodes");
  }

  void add_verify() {
    CLI::App& command =
        add_command(app_, "verify", "Compare a compiled model with its source, kernel by kernel",
                    [this] { return verify_command(run_, model_.model); });
    add_library_and_inputs(command);
    command.add_option("MODEL.onnx", model_.model, "Its source")->option_text(" ")->required();
  }

  void add_database() {
    CLI::App& group =
        *app_.add_subcommand("db", "Inspect and maintain the tuning database")->footer("");
    group.require_subcommand(1);
    add_database_flag(add_command(group, "stats", "Count the workloads, targets and records",
                                  [this] { return stats_command(model_.database); }));
    add_database_flag(add_command(group, "check", "Recompute every key and replay every trace",
                                  [this] { return check_command(model_.database); }));
    add_database_flag(add_command(group, "compact",
                                  "Keep only the records that are of use, in one file",
                                  [this] { return compact_command(model_.database); }));
    CLI::App& merge = add_command(group, "merge", "Add the records of other databases",
                                  [this] { return merge_command(merged_, model_.database); });
    merge.add_option("FROM_DIR", merged_, "The other databases")->option_text("...")->required();
    add_database_flag(merge);
  }

  CLI::App app_{"Searches for the fastest code for an ONNX model, and records it in a database.",
                "tune"};
  std::function<Report()> command_;  // none for tuning, which has no name
  ModelFlags model_;
  SearchFlags search_;
  TuneFlags tune_;
  NightlyFlags nightly_;
  std::vector<std::string> merged_;
  CompileFlags compile_;
  ShowFlags show_;
  RunFlags run_;
  std::string report_;
};

}  // namespace

Report run_command_line(int argc, char** argv) { return CommandLine().run(argc, argv); }

std::string error_json(const std::string& message) {
  return make_report("", {{"error", message}}).json;
}

}  // namespace hone
