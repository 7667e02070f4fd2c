#pragma once
// Each command, as a function from its flags to what it prints on standard output.
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace hone {

/// A command's result, for people and for scripts.
struct Report {
  std::string text;
  std::string json;
  /// Why the command failed, if it did and has more to tell a script than an exception would.
  std::string failure;
};

struct ModelFlags {
  std::string model;
  std::string target = "native";
  std::optional<std::string> database;
  std::optional<int> threads;
  std::vector<std::string> dims;
  std::string precision;
  std::vector<std::string> backends;
  /// The `--input` flags.
  std::vector<std::string> sample;
};

/// What `tune MODEL` and `tune nightly` have in common.
struct SearchFlags {
  std::optional<std::string> time;
  uint64_t seed = 0;
  std::optional<std::string> shard;
  std::vector<std::string> runners;
  std::string token_file;
  std::vector<std::string> deadlines;
};

struct TuneFlags {
  std::optional<int64_t> trials;
  std::optional<std::string> output;
};

struct NightlyFlags {
  std::string jobs;
  std::optional<std::string> summary;
};

struct CompileFlags {
  std::string output;
  bool strict = false;
  /// Whether `output` is the folder of the Python package's cache.
  bool is_cached = false;
};

struct ShowFlags {
  std::optional<std::string> task;
  std::string view;
  std::optional<std::string> after;
};

struct RunFlags {
  std::string library;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::vector<std::string> dims;
  std::optional<std::string> output_folder;
  std::optional<int> repeat;
  std::optional<int> threads;
  bool profile = false;
  int device = 0;
};

Report tune_command(const ModelFlags& model, const SearchFlags& search, const TuneFlags& flags);
Report nightly_command(const NightlyFlags& flags, const SearchFlags& search,
                       const std::optional<std::string>& database);
Report compile_command(const ModelFlags& model, const CompileFlags& flags);
Report tasks_command(const ModelFlags& model);
Report show_command(const ModelFlags& model, const ShowFlags& flags);
/// With no model, it covers the whole database.
Report report_command(const ModelFlags& model, const std::string& output);
Report run_command(const RunFlags& flags);
Report verify_command(const RunFlags& flags, const std::string& source);
Report stats_command(const std::optional<std::string>& database);
Report check_command(const std::optional<std::string>& database);
Report compact_command(const std::optional<std::string>& database);
Report merge_command(const std::vector<std::string>& sources,
                     const std::optional<std::string>& database);

/// The words that `show --as` takes.
std::vector<std::string> view_names();

}  // namespace hone
