#pragma once
#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/codegen/backend.h"
#include "hone/compiler.h"
#include "hone/core/fail.h"
#include "hone/database/record.h"
#include "hone/graph/plan.h"
#include "hone/search/task.h"
#include "hone/target.h"

namespace hone {

struct JobOptions {
  Target target;
  /// The name of the GPU that the user or the runners have settled on. If empty, this machine's.
  std::string device;
  /// The folder of tuning records. Only `tune` creates it. With none, nothing has been tuned.
  std::optional<std::filesystem::path> database;
  PlanOptions plan;
  /// The sizes to tune some symbolic extents for, by their names.
  std::map<std::string, Sizes> tuned_sizes;
  /// Some inputs of a run to tune for, by their names.
  std::map<std::string, Array> sample;
  /// Those that work may be handed to. Records that need any other are passed over.
  std::vector<Backend> backends;
  /// Called with each sentence that the user must see.
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  /// Another thread or a signal handler may set it to end the work early.
  const std::atomic<bool>* stop = nullptr;
  /// The files that the target, the backends and the runners' token came from.
  std::vector<std::filesystem::path> files;
};

/// A model made ready for one target: what tuning, compiling and showing all start from.
class Job {
 public:
  /// It has the plan that the database records, if that still replays, and otherwise the default
  /// one. Throws as `make_plan` does.
  Job(const std::filesystem::path& model, JobOptions options);
  Job(const std::string& name, const Workload& workload, JobOptions options);

  /// With the plan that `database` now records.
  [[nodiscard]] Job with_database(std::optional<std::filesystem::path> database) const;
  [[nodiscard]] Job with_decisions(const PlanDecisions& decisions) const;

  [[nodiscard]] const JobOptions& options() const { return options_; }
  [[nodiscard]] const Target& target() const { return options_.target; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  /// Those of the plan's tasks that are tuned and listed, each at its most typical sizes.
  [[nodiscard]] const std::vector<TuningTask>& tasks() const { return tasks_; }
  [[nodiscard]] bool has_cold_weights() const { return !tasks_.empty() && tasks_[0].cold_weights; }
  [[nodiscard]] size_t position_in_plan(size_t task) const { return positions_.at(task); }
  /// The sizes at which the task at a `position` in the plan is timed. None if it is not tuned.
  [[nodiscard]] const std::vector<Sizes>& timed_sizes(size_t position) const {
    return timed_sizes_.at(position);
  }
  /// What the model's plans and races are recorded under, whichever plan it has. Like a task's key,
  /// it outlasts retraining.
  [[nodiscard]] const std::string& model_key() const { return model_key_; }
  /// The record that makes this plan the one after the database's last.
  [[nodiscard]] PlanRecord next_plan_record() const;
  /// Every file that the job is made from, the database's among them.
  [[nodiscard]] std::vector<std::filesystem::path> input_files() const;

  /// Throws `Interrupted` if the stop flag is set.
  void check_stop() const;

 private:
  Job(std::optional<std::filesystem::path> model, JobOptions options,
      const std::function<Plan(const PlanOptions&)>& make_default_plan);

  void follow_recorded_plan();
  void take_plan(const PlanDecisions& decisions);

  /// None for a workload, which has only one plan.
  std::optional<std::filesystem::path> model_;
  JobOptions options_;
  std::shared_ptr<const Plan> default_plan_, plan_;
  std::string model_key_;
  /// Of the plans on record.
  int64_t last_revision_ = 0;
  std::set<std::string> tried_;
  std::vector<std::vector<Sizes>> timed_sizes_;
  std::vector<TuningTask> tasks_;
  std::vector<size_t> positions_;
};

}  // namespace hone
