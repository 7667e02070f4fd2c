#pragma once
// Working out some elements of a workload's results, each with a margin that follows its own terms.
#include <vector>

#include "hone/codegen/codegen.h"
#include "hone/ir/sizes.h"
#include "hone/ir/stage.h"

namespace hone {

/// What a runner takes as `RunnerTask::spot_checks` and `spots`.
struct SpotChecks {
  std::vector<NamedNest> functions;
  int64_t spots = 0;
};

/// Plain loops for as many spots as take some milliseconds at `sizes`, and at least `fewest`.
SpotChecks make_spot_checks(const Workload& workload, const Sizes& sizes, int64_t fewest);

}  // namespace hone
