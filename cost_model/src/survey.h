#pragma once
#include <cstdint>
#include <unordered_set>

#include "hone/ir/stmt.h"

namespace hone {

/// Whether a loop remains a loop in the machine code.
inline bool is_rolled(LoopKind kind) {
  return kind == LoopKind::Serial || kind == LoopKind::Parallel;
}

/// What must be known of a whole nest before any part of it can be priced.
struct Survey {
  explicit Survey(const LoopNest& nest);

  /// The ids of the variables on which an extent or a branch depends.
  std::unordered_set<uint64_t> steering;
  /// The allocations whose every access is at a constant place once loops are unrolled.
  std::unordered_set<Tensor> in_registers;
  std::unordered_set<Tensor> prefetched;
};

/// What a store or an intrinsic reads, and last what it writes.
std::vector<Load> elements_of(const Store& store);
std::vector<Load> elements_of(const Intrinsic& call);

}  // namespace hone
