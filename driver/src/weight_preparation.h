#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "selection.h"

namespace hone {

/// For each buffer of one call's kernel: where it lies in the weights, if it does.
using WeightOffsets = std::vector<std::optional<int64_t>>;

struct PreparedWeights {
  /// One for each of the plan's calls.
  std::vector<WeightOffsets> calls;
  std::string hash;
  int64_t bytes = 0;
};

/// Writes the constants that the selected kernels read at run time, in the layouts that they chose
/// and in the order of the calls. Each tensor is read or computed when it is first needed, and
/// freed after its last use, so the model never has to fit in memory.
PreparedWeights write_weights(const Job& job, const std::vector<Selection>& selections,
                              const std::filesystem::path& file);

}  // namespace hone
