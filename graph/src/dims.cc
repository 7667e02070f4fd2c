#include "dims.h"

#include <algorithm>

#include "graph.h"
#include "hone/core/fail.h"
#include "hone/core/wording.h"

namespace hone {

std::optional<Interval> flag_for(const std::string& name, const PlanOptions& options) {
  const auto flag = options.dims.find(name);
  return flag == options.dims.end() ? std::nullopt : std::optional(flag->second);
}

void check_dims(const PlanOptions& options, const std::vector<std::string>& names) {
  for (const auto& [name, range] : options.dims) {
    if (range.min < 0 || range.max < range.min || range.max > max_elements) {
      fail<UsageError>("--dim {} must be from 0 to 2^40, and a range must ascend", name);
    }
    if (std::ranges::count(names, name) > 0) continue;
    fail<UsageError>("--dim {}: the model has no such symbolic extent{}; it has {}", name,
                     did_you_mean(name, names),
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  }
}

}  // namespace hone
