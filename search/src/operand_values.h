#pragma once
#include <cstdint>
#include <vector>

#include "hone/ir/stage.h"
#include "hone/runner/messages.h"
#include "hone/search/task.h"

namespace hone {

/// For each operand, its size and the values that suit its part in the formulas: indices stay in
/// range, divisors and radicands are positive, and the limits of a clamp leave room between them.
std::vector<OperandSpec> describe_operands(const Workload& workload,
                                           const std::vector<int64_t>& sizes,
                                           const Scalars& scalars = {});

}  // namespace hone
