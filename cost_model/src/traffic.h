#pragma once
#include <vector>

#include "bindings.h"
#include "hone/cost_model/features.h"
#include "survey.h"

namespace hone {

/// Adds the busiest thread's cache misses to `events`. What one iteration of a loop touches is
/// reused by the next if it fits in the cache, and is fetched again if not.
void count_traffic(const Stmt& body, const Bindings& sizes, const Survey& survey,
                   const Target& target, const std::vector<Tensor>& cold, Tally<Event>& events);

}  // namespace hone
