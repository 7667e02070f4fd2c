#pragma once
#include <cstdint>
#include <functional>
#include <vector>

#include "hone/core/target.h"
#include "hone/schedule/schedule.h"

namespace hone {

/// What a space may know besides the workload.
struct SpaceContext {
  Target target;
  /// A typical value for each of the workload's symbols. Schedules are right at every size.
  std::vector<int64_t> sizes;
};

/// A search space: a function that applies steps to a fresh schedule, sampling as it goes. It may
/// throw `Refusal` for some decisions, but not for the defaults.
using Space = std::function<void(Schedule&, const SpaceContext&)>;

/// The built-in space, derived from the workload's structure and the target.
void cpu_space(Schedule& schedule, const SpaceContext& context);

/// The point of the built-in space where every decision has its default.
[[nodiscard]] Trace default_trace(const Workload& workload, const SpaceContext& context);

}  // namespace hone
