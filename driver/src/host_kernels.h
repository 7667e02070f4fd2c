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

/// The code that prepares a job's weights, compiled for this machine whatever the target.
class HostKernels {
 public:
  HostKernels(const Job& job, const std::vector<Selection>& selections);

  /// The results of one of the plan's preparations.
  std::vector<Array> compute(const Workload& preparation, std::span<const Array* const> operands);
  /// The prepared buffers of a task's kernel. An operand that it does not rewrite may be null.
  std::vector<Array> prepare(const Workload& task, const Kernel& kernel,
                             std::span<const Array* const> operands);

 private:
  void call(const std::string& symbol, const std::vector<void*>& buffers);

  std::map<std::string, Kernel> preparations_;  // by key
  std::unique_ptr<SharedLibrary> library_;
  PooledHost host_;
};

}  // namespace hone
