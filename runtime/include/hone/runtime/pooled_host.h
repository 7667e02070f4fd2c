#pragma once

#include <vector>

#include "hone/runtime/invoking_host.h"
#include "hone/runtime/pages.h"
#include "hone/runtime/thread_pool.h"

namespace hone {

/// What a kernel is given as its `KernelHost`: threads, and scratch memory that grows on demand.
class PooledHost : public InvokingHost {
 public:
  explicit PooledHost(int threads);

  [[nodiscard]] int threads() const { return pool_.threads(); }

 private:
  ThreadPool pool_;
  std::vector<Pages> slots_;
};

}  // namespace hone
