#include "hone/driver/job.h"

#include <algorithm>

#include "hone/database/folder.h"
#include "hone/ir/sha256.h"
#include "sample_runs.h"
#include "tuning_tasks.h"

namespace hone {

namespace {

JobOptions fitted_to_target(JobOptions options) {
  options.plan.for_gpu |= options.target.is_gpu();
  for (const Backend& backend : options.backends) {
    if (backend.device == options.target.device &&
        backend.capability <= options.target.gpu.capability)
      continue;
    fail<UsageError>(
        "the backend {} is for {}{}, but the target is {}", backend.name, to_string(backend.device),
        backend.capability > 0 ? fmt::format(":sm_{} and later", backend.capability) : "",
        options.target.name);
  }
  return options;
}

}  // namespace

Job::Job(const std::filesystem::path& model, JobOptions options)
    : options_(fitted_to_target(std::move(options))), plan_(make_plan(model, options_.plan)) {
  list_tasks();
}

Job::Job(const std::string& name, const Workload& workload, JobOptions options)
    : options_(fitted_to_target(std::move(options))),
      plan_(make_plan(workload, name, options_.plan)) {
  list_tasks();
}

Job Job::with_database(std::optional<std::filesystem::path> database) const {
  Job other = *this;
  other.options_.database = std::move(database);
  return other;
}

std::string Job::model_key() const {
  std::string calls;
  for (const Call& call : plan_.calls) calls += plan_.tasks[call.task].workload.key() + "\n";
  return sha256(calls);
}

std::vector<std::filesystem::path> Job::input_files() const {
  std::vector<std::filesystem::path> files = plan_.files;
  std::ranges::copy(options_.files, std::back_inserter(files));
  if (std::error_code ignored; options_.database && is_directory(*options_.database, ignored)) {
    std::ranges::copy(record_files(*options_.database), std::back_inserter(files));
  }
  return files;
}

void Job::list_tasks() {
  timed_sizes_ = hone::timed_sizes(plan_, options_);
  const bool cold = has_cold_weights(plan_, options_.target);
  for (size_t position = 0; position < plan_.tasks.size(); ++position) {
    if (timed_sizes_[position].empty()) continue;
    const Task& task = plan_.tasks[position];
    tasks_.push_back({task.workload, task.name, task.uses, timed_sizes_[position].front(), cold});
    positions_.push_back(position);
  }
  for (const std::string& notice : describe_unnamed_extents(plan_, options_))
    options_.on_notice(notice);
}

void Job::check_stop() const {
  if (options_.stop != nullptr && *options_.stop) throw Interrupted();
}

std::string short_key(const std::string& key) { return key.substr(0, 12); }

}  // namespace hone
