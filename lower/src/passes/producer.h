#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Gives a kernel's bulk copies to a producer, with just the loops and branches that lead to them.
/// What they fill becomes a ring, with as many slots as the loop's pipeline is deep.
///   for i < n depth 3: allocate a[8]; copy(a, i); use(a, i)
///   ->   allocate a[3, 8]
///        producer: for i < n: turn of ring0 at slot < 3 bytes 32: copy(a[slot], i)
///        consumers: for i < n: turn of ring0 at slot < 3: use(a[slot], i)
[[nodiscard]] Stmt add_producers(const Stmt& body);

}  // namespace hone
