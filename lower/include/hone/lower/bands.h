#pragma once
// A kernel with several schedules, of which each call takes one by its sizes.
#include <optional>
#include <vector>

#include "hone/ir/sizes.h"
#include "hone/lower/lower.h"

namespace hone {

/// The sizes that one schedule serves. Of the bands whose limits hold, a call takes the one whose
/// centre is nearest on a logarithmic scale, and the first if several are. Some band has no limits.
struct Band {
  Sizes centre;
  /// One for each symbol, or none.
  std::vector<Interval> limits;
  /// A position among the kernel's schedules.
  size_t schedule = 0;
};

/// "near 32, 1" or "near 32, 1, within 8..128, 1..4"
std::string to_string(const Band& band);

/// Several schedules of one workload as functions that all take the same buffers: the workload's
/// operands, then its results, then all that any of the schedules prepares.
struct BandedKernel {
  /// One for each schedule.
  std::vector<LoopNest> runs;
  /// As in `LoweredKernel`.
  std::optional<LoopNest> prepare;
  std::vector<int> rewritten;

  [[nodiscard]] const std::vector<Tensor>& buffers() const { return runs.front().buffers; }
  /// The buffers that any of `runs` reads or writes, by position.
  [[nodiscard]] std::vector<bool> used_buffers() const;
};

/// Kernels that prepare their weights alike share those buffers.
[[nodiscard]] BandedKernel join_kernels(const std::vector<LoweredKernel>& kernels);

}  // namespace hone
