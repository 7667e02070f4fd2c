#pragma once
// Whole models, compiled and timed in this process.
#include <chrono>

#include "hone/runtime/model.h"
#include "selection.h"

namespace hone {

/// All the inputs of one run.
using Inputs = std::vector<Array>;

/// The job's model with some schedules.
class Contender {
 public:
  Contender(Job job, const std::vector<Selection>& selections);
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;

  [[nodiscard]] const Job& job() const { return job_; }

  /// The job's sample, or else made-up inputs at a few of the sizes that were tuned, less those
  /// that fail or take long. Throws `Error` if none is left.
  std::vector<Inputs> usable_inputs();
  /// The time of one run, from a short burst of them.
  double seconds_for(const Inputs& inputs);
  /// The time that one run spends in each of the plan's calls, likewise.
  std::vector<double> seconds_by_call(const Inputs& inputs);
  const std::vector<Array>& outputs_for(const Inputs& inputs);

 private:
  double run(const Inputs& inputs, std::span<double> call_seconds = {});

  /// Calls `timed_run` for a few milliseconds, once the caches are warm.
  void burst(const Inputs& inputs, const std::function<void()>& timed_run);

  Job job_;
  Model model_;
  Context context_;
  std::vector<Array> outputs_;
  std::map<const Inputs*, double> warming_seconds_;
  /// Made-up inputs may keep a loop going for ever.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

/// Times them in alternation. A round's ratio is the geometric mean over `runs`.
Speedup speedup_of(Contender& tuned, Contender& untuned, const std::vector<Inputs>& runs);

/// For each of the plan's tasks, whether it takes longer within `tuned`. Both have one plan.
std::vector<bool> slower_tasks(Contender& tuned, Contender& untuned,
                               const std::vector<Inputs>& runs);

}  // namespace hone
