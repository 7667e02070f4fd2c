#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hone/ir/sizes.h"
#include "hone/ir/stage.h"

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
  /// If the symbols depend on each other, the combinations of values to choose from. At others, the
  /// workload may read outside its operands.
  std::vector<Sizes> allowed_sizes;
  /// What saving a second of one call is worth, against other tasks. By default, `uses`.
  std::optional<double> weight;
};

/// A value that stands for each range, which a space takes as `SpaceContext::sizes`.
Sizes typical_sizes(const TuningTask& task);

}  // namespace hone
