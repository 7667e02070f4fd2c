#pragma once
// A chain is a reduction with the products that feed it, which are its *links*.
#include "groups.h"

namespace hone {

/// Whether `group` is the last of a chain.
bool ends_chain(const ScheduleState& state, const Group& group);

/// Cuts the last group of a chain into tasks for which all the links' parts stay in cache.
std::optional<TaskLoop> schedule_chain(Schedule& schedule, const Sizer& size, const Group& group);

/// If `group` is a link of the chain that ends at `site`, computes it there, and returns true.
bool schedule_link(Schedule& schedule, const Sizer& size, const Group& group, const Site& site);

}  // namespace hone
