#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Tests a condition that all lanes agree on once, outside their loop, so that what it guards can
/// move in packs.
///   vectorized for l < 4: s[l] = select(i * 4 + l < 64, x[i * 4 + l], 0)
///   ->   if i * 4 < 64: (vectorized for l < 4: s[l] = x[i * 4 + l]) else: (... s[l] = 0)
[[nodiscard]] Stmt unswitch_lanes(const Stmt& body);

}  // namespace hone
