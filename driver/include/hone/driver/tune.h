#pragma once
#include <optional>

#include "hone/driver/job.h"
#include "hone/runner/pool.h"
#include "hone/search/tuner.h"

namespace hone {

/// One of several parts into which processes divide tasks, by key alone.
struct Shard {
  int index = 0;
  int count = 1;

  [[nodiscard]] bool has(const std::string& key) const;
};

/// No endpoints, unless there are `runners`. Throws `UsageError`.
RunnerAccess access_to(const std::vector<std::string>& runners,
                       const std::filesystem::path& token_file);

/// Does `resolve_target`, but "native" and "cuda" are what the runners have, if there are any.
class TargetResolver {
 public:
  explicit TargetResolver(RunnerAccess runners = {}, const std::atomic<bool>* stop = nullptr)
      : runners_(std::move(runners)), stop_(stop) {}

  /// Throws `Error` if the runners must be asked and none answers, or if they disagree.
  Target resolve(const std::string& spelling, int threads);
  /// All but their database and runners. Throws `UsageError`.
  JobOptions resolve(const CompilerOptions& options);

 private:
  RunnerAccess runners_;
  const std::atomic<bool>* stop_;
  std::vector<RunnerPool::Member> answered_;
};

/// `options`, with the default time if they have no budget. Throws `UsageError`.
TuningOptions with_a_budget(TuningOptions options);

/// Searches for fast schedules of the job's tasks, and records them in the job's database. With no
/// `runners.endpoints`, it starts a runner of its own. Throws `Error` before anything is measured
/// if a runner cannot execute the target, or if the database cannot be written.
TuningSummary tune(const Job& job, const TuningOptions& options, const RunnerAccess& runners = {},
                   Shard shard = {});

}  // namespace hone
