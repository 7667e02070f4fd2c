#pragma once
// What the lanes of a vectorized loop have in common.
#include <optional>

#include "hone/ir/nodes.h"

namespace hone {

/// `condition` without `lane`, if all lanes agree on it.
///   i * 4 + lane < 64   ->   i * 4 < 64      for 4 lanes
std::optional<Expr> uniform_condition(const Expr& condition, const Var& lane);

/// The first lane's element, if the lanes' elements make an aligned pack.
std::optional<Load> pack_start(const Load& element, const Var& lane);

}  // namespace hone
