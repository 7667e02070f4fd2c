#pragma once
#include <optional>
#include <vector>

#include "hone/driver/tune.h"
#include "hone/runner/local_runner.h"

namespace hone {

/// The runners and the database of one target, open for any number of runs over the same tasks.
class TuningSession {
 public:
  /// Unless `all_must_fit`, runners that cannot execute the target are left out.
  TuningSession(JobOptions setting, std::vector<TuningTask> tasks, RunnerAccess runners,
                bool all_must_fit);

  /// Continues from what the database holds now. The setting supplies `options`' target, backends,
  /// stop flag and notices.
  TuningSummary run(TuningSetup options);

  [[nodiscard]] std::vector<TuningTask>& tasks() { return tasks_; }

 private:
  RunnerAccess start_runners(RunnerAccess runners);

  JobOptions setting_;
  std::vector<TuningTask> tasks_;
  std::optional<LocalRunner> own_runner_;
  RunnerPool pool_;
  DatabaseWriter writer_;
};

}  // namespace hone
