#pragma once
#include <vector>

#include "hone/graph/plan.h"

namespace hone {

/// Hands out the arena's slots. The one freed last is used first, as it is likeliest to be in
/// cache.
class ArenaPlanner {
 public:
  size_t acquire(const Expr& bytes);
  void release(size_t slot) { free_.push_back(slot); }
  [[nodiscard]] std::vector<ArenaSlot> slots() const;

 private:
  /// For each slot, those of its tenants' sizes that could be the largest.
  std::vector<std::vector<Expr>> sizes_;
  std::vector<size_t> free_;
};

}  // namespace hone
