#pragma once
#include <cstdint>
#include <memory>

#include "hone/runtime/kernel_abi.h"

namespace hone {

/// Runs parallel loops on the calling thread and `threads - 1` others, which spin briefly between
/// loops and then sleep. One thread at a time may use it.
class ThreadPool {
 public:
  static constexpr int max_threads = 1024;

  /// Throws Error unless `threads` is in [1, max_threads].
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const;
  /// As `KernelHost::parallel_for`.
  KernelStatus parallel_for(int64_t count, KernelTask task, void* closure);
  /// Waits a little for sleeping threads to spin again, as they do in the middle of a model.
  void wake();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
