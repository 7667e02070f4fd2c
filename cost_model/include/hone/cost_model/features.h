#pragma once
#include <cstdint>
#include <vector>

#include "hone/cost_model.h"
#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Describes `nest` as it would run on `target`, with `sizes` for its symbols. The `cold` buffers
/// start outside the caches. Library calls count for nothing. Refuses what a GPU has no room for.
[[nodiscard]] Features extract_features(const LoopNest& nest, const Target& target,
                                        const std::vector<int64_t>& sizes = {},
                                        const std::vector<Tensor>& cold = {});

}  // namespace hone
