#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Refuses loops whose work grows with a higher power of some symbols than that of the formulas.
/// They may win at the sizes that were timed, and crawl at others.
void require_growth_of_formulas(const Workload& workload, const Stmt& loops);

}  // namespace hone
