#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "hone/codegen/backend.h"
#include "hone/runner/pool.h"
#include "hone/schedule.h"
#include "hone/search/task.h"

namespace hone {

/// Turns schedules into programs, and programs into measurements.
class Measurer {
 public:
  virtual ~Measurer() = default;

  /// How many threads should build and measure by turns. With one, nothing is built while
  /// `measure` runs; with more, `measure` is called from several at once.
  [[nodiscard]] virtual int concurrency() const { return 1; }
  /// Called from several threads at once. Throws `Error` if the schedule does not build.
  [[nodiscard]] virtual RunnerProgram build(const Schedule& schedule) const = 0;
  /// Checks `candidate`, then times it in alternation with `control`, which may be null. Throws
  /// `ConnectionError` if this attempt was lost, but another may succeed.
  virtual Measurement measure(const TuningTask& task, const RunnerProgram& candidate,
                              const RunnerProgram* control, Effort effort) = 0;
};

/// Compiles for a target and measures on runners, with the unscheduled loops as the reference.
class RunnerMeasurer final : public Measurer {
 public:
  /// `runners` must outlive it.
  RunnerMeasurer(RunnerPool& runners, Target target, std::vector<Backend> backends = {});

  [[nodiscard]] int concurrency() const override { return runners_.concurrency(); }

  [[nodiscard]] RunnerProgram build(const Schedule& schedule) const override;
  Measurement measure(const TuningTask& task, const RunnerProgram& candidate,
                      const RunnerProgram* control, Effort effort) override;

  /// What runners need to check and time the task's schedules. It is made once for each task.
  const RunnerTask& describe(const TuningTask& task);

 private:
  [[nodiscard]] RunnerProgram build_for(const Target& target, const Schedule& schedule) const;
  [[nodiscard]] RunnerTask make_runner_task(const TuningTask& task) const;

  RunnerPool& runners_;
  Target target_;
  /// The runners' processor, which runs references and prepares weights.
  Target host_;
  std::vector<Backend> backends_;
  std::mutex describing_;
  std::map<std::pair<std::string, Sizes>, RunnerTask> described_;  // by key and timed sizes
};

}  // namespace hone
