#pragma once
// The `--dim` flags.
#include <optional>
#include <string>
#include <vector>

#include "hone/graph/plan.h"

namespace hone {

std::optional<Interval> flag_for(const std::string& name, const PlanOptions& options);

/// Throws `UsageError` unless each flag has a possible range, for one of the extents called
/// `names`.
void check_dims(const PlanOptions& options, const std::vector<std::string>& names);

}  // namespace hone
