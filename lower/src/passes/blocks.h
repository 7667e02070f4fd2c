#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Gives whatever a GPU must run a block and a thread to run in, where the schedule named none.
///   for k < 8: s   ->   blocks for only < 1: threads for first < 1: for k < 8: s
/// Library calls, large allocations and tests of addresses stay outside, for the host. Refuses
/// loops that a GPU cannot run.
[[nodiscard]] Stmt wrap_in_blocks(const Stmt& body);

}  // namespace hone
