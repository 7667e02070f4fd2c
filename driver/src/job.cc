#include "hone/driver/job.h"

#include <algorithm>

#include "hone/core/utc.h"
#include "hone/database/database.h"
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

std::string digest_of_calls(const Plan& plan) {
  std::string calls;
  for (const Call& call : plan.calls) calls += plan.tasks[call.task].workload.key() + "\n";
  return sha256(calls);
}

/// Otherwise the records of its kernels would serve none of the sizes that `plan` can have.
bool was_tuned_within_ranges(const PlanRecord& record, const Plan& plan) {
  const auto has_range = [](const ModelSymbol& symbol) { return symbol.range.has_value(); };
  const auto is_within = [](int64_t size, const ModelSymbol& symbol) {
    return symbol.limits.min <= size && size <= symbol.limits.max;
  };
  return plan.symbols.empty() || !std::ranges::all_of(plan.symbols, has_range) ||
         std::ranges::any_of(record.sizes, [&](const Sizes& run) {
           return std::ranges::equal(run, plan.symbols, is_within);
         });
}

bool is_there(const std::optional<std::filesystem::path>& database) {
  std::error_code ignored;
  return database && is_directory(*database, ignored);
}

}  // namespace

Job::Job(const std::filesystem::path& model, JobOptions options)
    : Job(model, std::move(options),
          [&](const PlanOptions& own) { return make_plan(model, own); }) {}

Job::Job(const std::string& name, const Workload& workload, JobOptions options)
    : Job(std::nullopt, std::move(options),
          [&](const PlanOptions& own) { return make_plan(workload, name, own); }) {}

Job::Job(std::optional<std::filesystem::path> model, JobOptions options,
         const std::function<Plan(const PlanOptions&)>& make_default_plan)
    : model_(std::move(model)),
      options_(fitted_to_target(std::move(options))),
      default_plan_(std::make_shared<Plan>(make_default_plan(options_.plan))),
      model_key_(digest_of_calls(*default_plan_)) {
  follow_recorded_plan();
  for (const std::string& notice : describe_unnamed_extents(*plan_, options_))
    options_.on_notice(notice);
}

Job Job::with_database(std::optional<std::filesystem::path> database) const {
  Job other = *this;
  other.options_.database = std::move(database);
  other.follow_recorded_plan();
  return other;
}

Job Job::with_decisions(const PlanDecisions& decisions) const {
  Job other = *this;
  other.take_plan(decisions);
  return other;
}

PlanRecord Job::next_plan_record() const {
  return {.revision = last_revision_ + 1,
          .date = utc_now(),
          .key = model_key_,
          .target = target().name,
          .threads = target().threads,
          .decisions = plan_->decisions,
          .tried = tried_,
          .sizes = tuned_runs(*plan_, options_),
          .calls = digest_of_calls(*plan_)};
}

void Job::follow_recorded_plan() {
  PlanRecord last;
  last_revision_ = 0;
  if (!default_plan_->alternatives.empty() && is_there(options_.database)) {
    const Database records = Database::load(options_.database.value(), {model_key_});
    for (PlanRecord& record : records.plans(model_key_, target())) {
      last_revision_ = record.revision;
      if (was_tuned_within_ranges(record, *default_plan_)) last = std::move(record);
    }
  }
  tried_ = last.tried;
  try {
    take_plan(last.decisions);
    if (!last.decisions.empty() && digest_of_calls(*plan_) != last.calls)
      fail("it no longer leads to the same kernels");
  } catch (const Error& error) {
    if (last.decisions.empty()) throw;
    options_.on_notice(
        fmt::format("using the default plan, and not the one on record: {}", error.what()));
    tried_.clear();
    take_plan({});
  }
}

void Job::take_plan(const PlanDecisions& decisions) {
  if (plan_ && plan_->decisions == decisions) return;
  plan_ = decisions.empty()
              ? default_plan_
              : std::make_shared<Plan>(make_plan(model_.value(), options_.plan, decisions));
  timed_sizes_ = hone::timed_sizes(*plan_, options_);
  tasks_.clear();
  positions_.clear();
  const bool cold = hone::has_cold_weights(*plan_, options_.target);
  for (size_t position = 0; position < plan_->tasks.size(); ++position) {
    if (timed_sizes_[position].empty()) continue;
    const Task& task = plan_->tasks[position];
    tasks_.push_back({task.workload, task.name, task.uses, timed_sizes_[position].front(), cold});
    positions_.push_back(position);
  }
}

std::vector<std::filesystem::path> Job::input_files() const {
  std::vector<std::filesystem::path> files = plan_->files;
  std::ranges::copy(options_.files, std::back_inserter(files));
  if (is_there(options_.database)) {
    std::ranges::copy(record_files(options_.database.value()), std::back_inserter(files));
  }
  return files;
}

void Job::check_stop() const {
  if (options_.stop != nullptr && *options_.stop) throw Interrupted();
}

}  // namespace hone
