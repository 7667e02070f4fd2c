#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hone/driver/weights.h"
#include "selection.h"

namespace hone {

/// For each buffer of one call's kernel: where it lies in the weights, if it does.
using WeightOffsets = std::vector<std::optional<int64_t>>;

struct PreparedWeights {
  /// One for each of the plan's calls.
  std::vector<WeightOffsets> calls;
  /// Where the value of each of the plan's defaults lies.
  std::vector<int64_t> defaults;
  /// One for each of the plan's sources; empty if it was not needed.
  std::vector<std::string> source_digests;
  std::string hash;
  int64_t bytes = 0;
};

/// `prepare_weights` for the selected kernels, with a file to take the results. `get` may be empty.
PreparedWeights write_weights(const Job& job, const std::vector<Selection>& selections,
                              const GetWeight& get, const std::filesystem::path& file);

}  // namespace hone
