#pragma once
// From the names that users give to a target and its runners.
#include "hone/driver/job.h"
#include "hone/runner/pool.h"

namespace hone {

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

}  // namespace hone
