#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "hone/ir/workload.h"

namespace hone {

/// One workload to tune, and how its model uses it.
struct TuningTask {
  Workload workload;
  std::string name;
  /// How many times one inference runs it.
  int64_t uses = 1;
  /// For each of the workload's symbols, the values to tune for. Both ends are finite.
  std::vector<Interval> ranges;
  /// Whether its layout-free operands will have left the caches by the time that it runs.
  bool cold_weights = false;
};

/// A value that stands for each range, which a space takes as `SpaceContext::sizes`.
std::vector<int64_t> typical_sizes(const std::vector<Interval>& ranges);

}  // namespace hone
