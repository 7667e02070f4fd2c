#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "hone/codegen/backend.h"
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
void built_in_space(Schedule& schedule, const SpaceContext& context);

/// The point of the built-in space where every decision has its default.
[[nodiscard]] Trace default_trace(const Workload& workload, const SpaceContext& context);

/// The trace that hands `backend` all that it takes, and leaves the rest to the defaults. None if
/// it takes nothing.
[[nodiscard]] std::optional<Trace> offloaded_trace(const Workload& workload,
                                                   const SpaceContext& context,
                                                   const Backend& backend);

}  // namespace hone
