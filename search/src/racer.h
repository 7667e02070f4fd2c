#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "task_records.h"
#include "tuning_threads.h"

namespace hone {

/// A schedule and its machine code, or else why it has none.
struct Build {
  Trace trace;
  std::optional<RunnerProgram> program;
  std::string error;
  /// What the cost model expects its ratio to the baseline to be, if it was asked.
  double predicted_ratio = 0;
};

/// What a candidate is timed against.
enum class Control : uint8_t { Best, Baseline };

/// Runs one task's races. A race times two schedules in alternation, since a machine's speed drifts
/// too much to compare times from different moments. If one fails, the racer finds out whether the
/// candidate, the control or the machine is at fault.
///
/// Whatever measures may throw `ConnectionError`, when its runner is lost.
class Racer {
 public:
  /// All the arguments must outlive it.
  Racer(const TuningTask& task, const TuningSetup& options, Measurer& measurer,
        TuningThreads& threads, TaskRecords& records)
      : task_(task), options_(options), measurer_(measurer), threads_(threads), records_(records) {}

  /// Safe to call from several threads.
  [[nodiscard]] Build build(const Trace& trace) const;
  /// The same for a schedule that has run before, which is kept. Throws `Error` if it fails.
  const Build& rebuild(const TimedSchedule& schedule);

  /// Checks and times a task's first schedule, which has nothing to race yet.
  [[nodiscard]] Outcome run_first(const Build& first);
  /// The candidate's outcome, for the caller to record. If the control is at fault, that is
  /// recorded here and the race is run again. Throws `Error` if not even the baseline runs.
  [[nodiscard]] Outcome race(const Build& candidate, Control against, Effort effort);

  /// The ratio of a long race of the baseline against itself, unless that fails. It is no record.
  [[nodiscard]] std::optional<double> race_baseline_against_itself();

  /// How long the latest race with this effort took.
  [[nodiscard]] double race_seconds(Effort effort) const;

 private:
  bool baseline_runs();
  Measurement measure(const Build& candidate, const Build* control, Effort effort);
  [[nodiscard]] Outcome outcome_of(const Build& build, const Measurement& measured) const;

  const TuningTask& task_;
  const TuningSetup& options_;
  Measurer& measurer_;
  TuningThreads& threads_;
  TaskRecords& records_;

  std::map<std::string, Build> kept_;  // by hash
  std::map<Effort, double> race_seconds_;
};

/// Runs `races` again if their runner is lost, a few times at most.
void despite_lost_runners(const std::function<void()>& races);
/// Drops what is left of `races` if their runner is lost, and blames no schedule.
void unless_runner_is_lost(const std::function<void()>& races);

}  // namespace hone
