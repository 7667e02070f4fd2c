#pragma once
#include <unordered_set>
#include <vector>

#include "hone/ir/stage.h"

namespace hone {

/// The float tensors in which one unit of rounding can change a later value by a leap, because
/// that value compares or rounds what follows from them, or takes its root or logarithm.
/// `stages` are in dependency order.
[[nodiscard]] std::unordered_set<Tensor> before_thresholds(const std::vector<Stage>& stages);

}  // namespace hone
