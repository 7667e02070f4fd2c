#pragma once
#include <cstdint>
#include <map>
#include <string>

#include "hone/codegen/backend.h"
#include "hone/runner/client.h"
#include "hone/schedule/lower.h"
#include "hone/search/task.h"

namespace hone {

/// Turns schedules into programs, and programs into measurements.
class Measurer {
 public:
  virtual ~Measurer() = default;

  /// Called from several threads at once, but never during `measure`. Throws `Error` if the
  /// schedule does not build.
  [[nodiscard]] virtual RunnerProgram build(const Schedule& schedule) const = 0;
  /// Checks `candidate`, then times it in alternation with `rival`, which may be null.
  virtual Measurement measure(const TuningTask& task, const RunnerProgram& candidate,
                              const RunnerProgram* rival, Effort effort) = 0;
};

/// Compiles for a target and measures on a runner, with the unscheduled loops as the reference.
class RunnerMeasurer final : public Measurer {
 public:
  /// `runner` must outlive it.
  RunnerMeasurer(RunnerClient& runner, Target target, std::vector<Backend> backends = {});

  [[nodiscard]] RunnerProgram build(const Schedule& schedule) const override;
  Measurement measure(const TuningTask& task, const RunnerProgram& candidate,
                      const RunnerProgram* rival, Effort effort) override;

 private:
  [[nodiscard]] RunnerProgram build_for(const Target& target, const Schedule& schedule) const;

  RunnerClient& runner_;
  Target target_;
  /// The runner's processor, which runs references and prepares weights.
  Target host_;
  std::vector<Backend> backends_;
  std::map<std::string, RunnerTask> described_;  // by key
};

}  // namespace hone
