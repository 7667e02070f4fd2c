#include "arena.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {

size_t ArenaPlanner::acquire(const Expr& bytes) {
  if (free_.empty()) {
    free_.push_back(sizes_.size());
    sizes_.emplace_back();
  }
  const size_t slot = free_.back();
  free_.pop_back();
  std::vector<Expr>& sizes = sizes_[slot];
  if (std::ranges::none_of(sizes, [&](const Expr& size) { return can_prove(bytes <= size); })) {
    std::erase_if(sizes, [&](const Expr& size) { return can_prove(size <= bytes); });
    sizes.push_back(bytes);
  }
  return slot;
}

std::vector<ArenaSlot> ArenaPlanner::slots() const {
  std::vector<ArenaSlot> slots;
  for (const std::vector<Expr>& sizes : sizes_) {
    Expr bytes = sizes.front();
    for (size_t i = 1; i < sizes.size(); ++i) bytes = maximum(bytes, sizes[i]);
    slots.push_back({simplify(bytes)});
  }
  return slots;
}

}  // namespace hone
