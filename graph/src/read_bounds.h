#pragma once
#include "hone/workload.h"

namespace hone {

/// Refuses a user's workload that plainly reads outside a tensor.
void require_reads_in_bounds(const Workload& workload);

}  // namespace hone
