#pragma once
// Whole models, compiled and timed in this process.
#include <chrono>

#include "hone/runtime/model.h"
#include "selection.h"

namespace hone {

/// All the inputs of one run.
using Inputs = std::vector<Array>;

/// The job's model with some schedules. The job must outlive it.
class Contender {
 public:
  Contender(const Job& job, const std::vector<Selection>& selections);
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;

  /// The job's sample, or else made-up inputs at a few of the sizes that were tuned, less those
  /// that fail or take long. Throws `Error` if none is left.
  std::vector<Inputs> usable_inputs();
  /// The time of one run, from a short burst of them.
  double seconds_for(const Inputs& inputs);
  /// The time that one run spends in each of the plan's tasks.
  std::vector<double> seconds_by_task(const Inputs& inputs);

 private:
  double run(const Inputs& inputs, std::span<double> call_seconds = {});

  const Job& job_;
  Model model_;
  Context context_;
  std::vector<Array> outputs_;
  /// Made-up inputs may keep a loop going for ever.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

/// Times them in alternation. A round's ratio is the geometric mean over `runs`.
Speedup speedup_of(Contender& tuned, Contender& untuned, const std::vector<Inputs>& runs);

/// For each of the plan's tasks, whether it takes longer within `tuned`.
std::vector<bool> slower_tasks(Contender& tuned, Contender& untuned,
                               const std::vector<Inputs>& runs);

}  // namespace hone
