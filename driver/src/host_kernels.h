#pragma once
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hone/runtime/pooled_host.h"
#include "hone/runtime/shared_library.h"
#include "selection.h"

namespace hone {

/// A kernel's `prepare` as nests to run in order, so that its buffers need not all exist at once.
std::vector<LoopNest> preparation_steps(const BandedKernel& kernel);

/// The code that prepares a job's weights, compiled for this machine whatever the target.
class HostKernels {
 public:
  HostKernels(const Job& job, const std::vector<Selection>& selections);

  /// The results of one of the plan's preparations.
  std::vector<Array> compute(const Workload& preparation, std::span<const Array* const> operands);
  /// Runs one of the `preparation_steps` of a task's kernel. A buffer that it ignores may be null.
  void prepare(const Workload& task, size_t step, const std::vector<void*>& buffers);

 private:
  void call(const std::string& symbol, const std::vector<void*>& buffers);

  std::map<std::string, LoweredKernel> preparations_;  // by key
  std::unique_ptr<SharedLibrary> library_;
  PooledHost host_;
};

}  // namespace hone
