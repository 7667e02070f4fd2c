#pragma once
#include <optional>
#include <vector>

#include "hone/graph/plan.h"
#include "hone/ir/sizes.h"

namespace hone {

/// For each of the plan's calls, the values of its kernel's symbols in a run of the model that
/// makes it; or nothing if none is found. The run's own symbols are as near to `wanted`, which has
/// a value for each of the plan's, as the model's conditions allow.
///
/// At sizes that no run has, a kernel may read outside its operands.
std::vector<std::optional<Sizes>> sizes_of_calls(const Plan& plan, const Sizes& wanted);

}  // namespace hone
