#pragma once
#include <optional>
#include <vector>

#include "hone/graph/plan.h"
#include "hone/ir/sizes.h"

namespace hone {

/// For each of the plan's calls, the values of its kernel's symbols in one run of the model; or
/// nothing if that run would skip it. The run's own symbols are as near to `wanted`, which has a
/// value for each of the plan's, as the model's conditions allow.
///
/// At sizes that no run has, a kernel may read outside its operands.
std::vector<std::optional<Sizes>> sizes_of_calls(const Plan& plan, const Sizes& wanted);

}  // namespace hone
