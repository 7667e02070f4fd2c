#pragma once
#include <string_view>
#include <vector>

#include "hone/runtime/kernel_abi.h"
#include "hone/runtime/pages.h"
#include "hone/runtime/thread_pool.h"

namespace hone {

/// What a kernel is given as its `KernelHost`: threads, and scratch memory that grows on demand.
class PooledHost : public KernelHost {
 public:
  explicit PooledHost(int threads);

  [[nodiscard]] int threads() const { return pool_.threads(); }

 private:
  ThreadPool pool_;
  std::vector<Pages> slots_;
};

/// "ran out of memory", ...: what a kernel did, to follow its name in a message.
std::string_view describe(KernelStatus status);

}  // namespace hone
