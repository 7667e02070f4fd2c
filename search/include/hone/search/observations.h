#pragma once
#include "hone/database/database.h"
#include "hone/space.h"

namespace hone {

/// What a cost model can learn from the records of `key`: at most `most` of its schedules, evenly
/// spread from the fastest to the slowest. They are those of the latest sizes, whatever `context`
/// has.
std::vector<Observation> recorded_observations(const Database& database, const std::string& key,
                                               const std::string& device, SpaceContext context,
                                               size_t most);

}  // namespace hone
