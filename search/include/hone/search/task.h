#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hone/ir/sizes.h"
#include "hone/ir/stage.h"

namespace hone {

using Scalars = std::map<size_t, double>;

/// One workload to tune in one band of sizes, and how its model uses it.
struct TuningTask {
  Workload workload;
  std::string name;
  /// How many times one inference runs it.
  int64_t uses = 1;
  /// The values of the workload's symbols that it is timed at.
  Sizes sizes;
  /// Whether its layout-free operands will have left the caches by the time that it runs.
  bool cold_weights = false;
  /// Others that its results are checked at. At any but these and `sizes`, the workload may read
  /// outside its operands.
  std::vector<Sizes> checked_sizes;
  /// What saving a second of one call is worth, against other tasks. By default, `uses`.
  std::optional<double> weight;
  /// How often it is taken to run at `sizes`, for each time that it does at its most typical ones.
  double frequency = 1;
  /// The values that the model gives to its constants of one element, by operand.
  Scalars scalars;
};

/// The most elements of a tensor that grows with the symbols.
double largest_tensor(const Workload& workload, const Sizes& sizes);
/// Whether a run needs only about a second, and modest memory.
bool can_be_timed(const Workload& workload, const Sizes& sizes);
/// Whether no size differs from its counterpart by more than `factor`.
bool are_within(int64_t factor, const Sizes& a, const Sizes& b);

}  // namespace hone
