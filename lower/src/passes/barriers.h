#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Puts a barrier wherever a statement reads what another thread of its block may still be writing,
/// or writes what another may still be reading. Different slots of a ring do not meet.
///   for i: fill(a); use(a)   ->   for i: barrier; fill(a); barrier; use(a)
[[nodiscard]] Stmt insert_barriers(const Stmt& body);

}  // namespace hone
