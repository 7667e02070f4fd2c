#pragma once
// What the lanes of a vectorized loop have in common, on a GPU.
#include <optional>

#include "hone/ir/nodes.h"

namespace hone {

/// Whether a thread can move that many lanes as a pack: a few, and a power of two.
bool can_be_pack(const Var& lane);

/// `condition` without `lane`, if all lanes agree on it.
///   i * 4 + lane < 64   ->   i * 4 < 64      for 4 lanes
std::optional<Expr> uniform_condition(const Expr& condition, const Var& lane);

/// What the address of a pack of `bytes` must be a multiple of.
int64_t pack_alignment(int64_t bytes);

/// The first lane's element, if the lanes' elements make an aligned pack.
std::optional<Load> pack_start(const Load& element, const Var& lane);

}  // namespace hone
