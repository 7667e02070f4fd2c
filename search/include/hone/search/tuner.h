#pragma once
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/cost_model/cost_model.h"
#include "hone/database/database.h"
#include "hone/database/writer.h"
#include "hone/search/measurer.h"
#include "hone/search/space.h"
#include "hone/search/strategy.h"
#include "hone/search/task.h"

namespace hone {

/// Where one task stands. The counts are of this run's candidates.
struct TaskFigures {
  std::string key;
  std::string name;
  int64_t uses = 1;
  /// Arithmetic operations of one call.
  double flops = 0;
  /// The time of one call with the best schedule; 0 until the task has been timed.
  double seconds = 0;
  /// How many times faster the best schedule is than the anchor, which is the first default.
  double gain = 1;
  int64_t trials = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  /// Whether its space has nothing left to measure.
  bool exhausted = false;
  /// The hash of the best schedule.
  std::string schedule;
  /// The weighted seconds that one more second of tuning is expected to save.
  double prospect = 0;
  /// Why it was given up, under `TuningOptions::keep_going`.
  std::string error;
};

enum class TuningPhase : uint8_t { Defaults, Search, Finals, Done };

/// Where a run stands.
struct TuningSummary {
  TuningPhase phase = TuningPhase::Defaults;
  /// Candidates measured and recorded, including those that failed or were wrong.
  int64_t trials = 0;
  /// Candidates that crashed, timed out or did not build.
  int64_t failed = 0;
  /// Candidates that gave a wrong result.
  int64_t wrong = 0;
  /// Since the search began, which is after the defaults.
  double elapsed_seconds = 0;
  /// Whether the stop flag ended the run. Some defaults may then be unrecorded.
  bool interrupted = false;
  /// In the order of the tasks.
  std::vector<TaskFigures> tasks;
};

struct TuningOptions {
  Target target;
  /// The first budget reached ends the search. With neither, it lasts until no space has more.
  std::optional<std::chrono::duration<double>> time;
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  /// Once it is true, tuning ends within about a second, with everything measured recorded.
  const std::atomic<bool>* stop = nullptr;
  /// Whether a task that cannot be tuned is given up, rather than ending the run.
  bool keep_going = false;
  /// Whether the leaders of earlier runs are timed afresh, outside the budgets.
  bool race_leaders = true;
  /// Called after each measurement, by one thread at a time.
  std::function<void(const TuningSummary&)> on_progress;
  /// Called with a sentence that the user must see, such as that a candidate was wrong.
  std::function<void(const std::string&)> on_notice;

  Space space = built_in_space;
  /// If there is one, only the candidates that it accepts are measured. Defaults always are.
  Filter filter;
  /// Each is raced once on every task that it takes, outside the budgets.
  std::vector<Backend> backends;
  /// Called once for each task.
  std::function<std::unique_ptr<Strategy>()> make_strategy = [] { return make_evolution(); };
  std::function<std::unique_ptr<CostModel>()> make_cost_model = make_boosted_model;
};

/// Checks, times and records each task's default schedule, unless `database` has it; then searches
/// for faster ones, starting from the database's leaders. Tasks must differ in key or in sizes.
/// Throws `Error` if a default schedule is wrong or fails.
TuningSummary tune_tasks(const std::vector<TuningTask>& tasks, const TuningOptions& options,
                         const Database& database, DatabaseWriter& writer, Measurer& measurer);

}  // namespace hone
