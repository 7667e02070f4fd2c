#include "job_flags.h"

#include <cstdlib>
#include <map>

#include "console.h"
#include "hone/cli/flag_values.h"
#include "hone/cli/npy.h"
#include "hone/core/parse_number.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

void set_deadline(RunnerDeadlines& deadlines, const std::string& flag) {
  static const std::map<std::string, double RunnerDeadlines::*> fields = {
      {"connect", &RunnerDeadlines::connect}, {"silence", &RunnerDeadlines::silence},
      {"kernel", &RunnerDeadlines::kernel},   {"reference", &RunnerDeadlines::reference},
      {"reply", &RunnerDeadlines::reply},     {"outage", &RunnerDeadlines::outage}};
  const size_t equals = flag.find('=');
  const auto field = fields.find(flag.substr(0, equals));
  if (field == fields.end() || equals == std::string::npos) {
    fail<UsageError>(
        "--deadline {}: expected connect, silence, kernel, reference, reply or outage, with =TIME",
        flag);
  }
  const double seconds = parse_duration(flag.substr(equals + 1)).count();
  // A runner shows that it is alive only four times a second.
  const double least = field->first == "silence" ? 0.5 : 0.001;
  constexpr double day = 86400;
  if (seconds < least || seconds > day) {
    fail<UsageError>("--deadline {}: it must be from {} s to 24 h", flag, least);
  }
  deadlines.*field->second = seconds;
}

std::optional<int> slurm_number(const std::string& name) {
  const char* text = std::getenv(("SLURM_ARRAY_TASK_" + name).c_str());
  return text == nullptr ? std::nullopt : parse_number<int>(text);
}

/// Takes the array that `flag`, "NAME=FILE.npy", gives.
void add_to_sample(JobOptions& options, const std::string& flag) {
  const size_t equals = flag.find('=');
  if (equals == std::string::npos || equals == 0)
    fail<UsageError>("--input {}: expected NAME=FILE.npy", flag);
  const std::string name = flag.substr(0, equals);
  const std::filesystem::path file = flag.substr(equals + 1);
  if (!options.sample.emplace(name, read_npy(file, DType::BF16)).second)
    fail<UsageError>("--input names '{}' twice", name);
  options.files.push_back(absolute(file));
}

}  // namespace

RunnerAccess runners_of(const SearchFlags& flags, RunnerDeadlines deadlines) {
  RunnerAccess runners = access_to(flags.runners, flags.token_file);
  runners.deadlines = deadlines;
  for (const std::string& deadline : flags.deadlines) set_deadline(runners.deadlines, deadline);
  return runners;
}

Shard parse_shard(const std::string& text) {
  const size_t slash = text.find('/');
  const auto index = parse_number<int>(text.substr(0, slash));
  const auto count =
      slash == std::string::npos ? std::nullopt : parse_number<int>(text.substr(slash + 1));
  if (!index || !count || *index < 0 || *index >= *count) {
    fail<UsageError>("--shard {}: expected I/N, where I counts from 0 and is less than N", text);
  }
  return {*index, *count};
}

Shard slurm_shard() {
  const auto id = slurm_number("ID");
  const auto count = slurm_number("COUNT");
  if (!id || !count) return {};
  const int64_t first = slurm_number("MIN").value_or(0);
  const int64_t step = std::max(1, slurm_number("STEP").value_or(1));
  const int64_t last = first + step * (*count - 1);
  const auto stated_last = slurm_number("MAX");
  if ((stated_last && *stated_last != last) || *id < first || *id > last) {
    fail<UsageError>("the indices of this Slurm array are not evenly spaced; give --shard I/N");
  }
  return {static_cast<int>((*id - first) / step), *count};
}

JobOptions job_options(const ModelFlags& flags,
                       const std::optional<std::filesystem::path>& database,
                       const std::atomic<bool>* stop, TargetResolver& targets,
                       const std::string& token_file) {
  const DimFlags dims = parse_dims_and_lists(flags.dims);
  JobOptions options = targets.resolve(
      {.target = flags.target,
       .threads = flags.threads,
       .dims = dims.ranges,
       .precision = flags.precision,
       .offload = flags.backends,
       .token_file = token_file,
       .on_notice = [](const std::string& notice) { print_message("note", notice); },
       .stop = stop,
       .tuned_sizes = dims.lists});
  options.database = database;
  for (const std::string& input : flags.sample) add_to_sample(options, input);
  return options;
}

std::string describe(const Target& target) {
  if (target.is_gpu()) return target.name;
  return fmt::format("{} ({})", target.name, counted(target.threads, "thread"));
}

}  // namespace hone
