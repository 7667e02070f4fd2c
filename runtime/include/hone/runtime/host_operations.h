#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <span>

#include "hone/runtime/program.h"

namespace hone {

/// Does a program's `Host` steps.
class HostOperations {
 public:
  /// Later random numbers differ from all earlier ones.
  void start_run() {
    ++runs_;
    restart_run();
  }
  /// The run's random numbers are drawn again, so that another variant sees the same ones.
  void restart_run() { draws_.clear(); }

  /// `tensors` are the step's operands and then its results, and `numbers` its numbers' values.
  void compute(const program::Host& step, std::span<std::byte* const> tensors,
               std::span<const int64_t> numbers);

 private:
  std::mt19937 generator_for(int64_t stream, bool is_seed);

  uint32_t entropy_ = std::random_device()();
  uint32_t runs_ = 0;
  std::map<int64_t, uint32_t> draws_;  // from each stream, in this run
};

}  // namespace hone
