#pragma once
#include <span>
#include <vector>

#include "hone/driver/job.h"
#include "hone/runtime/pooled_host.h"
#include "hone/runtime/shared_library.h"

namespace hone {

/// The unscheduled loops of a job's tasks and preparations, compiled for its target.
class Reference {
 public:
  explicit Reference(const Job& job);

  /// The workload's results, each as `allocate` lays it out. Refuses an index out of range.
  std::vector<Array> evaluate(const Workload& workload, std::vector<void*> operands,
                              std::span<const int64_t> sizes = {});

 private:
  SharedLibrary library_;
  PooledHost host_{1};
};

}  // namespace hone
