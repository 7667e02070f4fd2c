#pragma once
// Pruning and weight decay leave subnormal weights, which some processors multiply ten times
// slower.
#include <optional>

#include "hone/ir/stage.h"

namespace hone {

/// Whether `operand` is read only as a factor of sums of products.
bool is_only_a_factor(const Workload& workload, const Tensor& operand);

/// A copy with zeros for the subnormal floats or doubles; none if there are none.
std::optional<Array> without_subnormals(const Array& weights);

}  // namespace hone
