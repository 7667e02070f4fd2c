#pragma once
// From the names that users give to a target and its runners.
#include "hone/driver/job.h"
#include "hone/runner/pool.h"

namespace hone {

/// No endpoints, unless there are `runners`. Throws `UsageError`.
RunnerAccess access_to(const std::vector<std::string>& runners,
                       const std::filesystem::path& token_file);

/// Does `resolve_target`, but "native", "cuda" and "opencl" are what the runners have, or with no
/// runners this machine. A GPU's spelling may end in ",device=NAME".
class TargetResolver {
 public:
  explicit TargetResolver(RunnerAccess runners = {}, const std::atomic<bool>* stop = nullptr)
      : runners_(std::move(runners)), stop_(stop) {}

  /// All but their database and runners. Throws `UsageError`, or `Error` if the runners must be
  /// asked and none answers, or if they disagree.
  JobOptions resolve(const CompilerOptions& options);

 private:
  const std::vector<RunnerPool::Member>& members();
  Target resolve_on_runners(const std::string& spelling, int threads, const std::string& device);
  /// Settles on the GPU of the first runner that fits, since one run tunes for one kind.
  void take_runners_gpu(JobOptions& options, bool fit_limits);

  RunnerAccess runners_;
  const std::atomic<bool>* stop_;
  std::vector<RunnerPool::Member> answered_;
};

}  // namespace hone
