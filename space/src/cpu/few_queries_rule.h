#pragma once
#include "analysis.h"
#include "tiles.h"

namespace hone {

/// The tiles for an attention's second product, if it has a few queries and a long cache, as in a
/// decoder's step. Each value is then read once for all the queries, and no thread is left idle.
std::optional<Tiles> tiles_for_few_queries(Schedule& schedule, const Sizer& size,
                                           const Group& group);

/// Asks early for the values that such a product, now scheduled, is about to read.
void prefetch_values(Schedule& schedule, const Sizer& size, const Group& group, const Tiles& tiles);

}  // namespace hone
