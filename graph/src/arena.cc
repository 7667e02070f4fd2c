#include "arena.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {

size_t ArenaPlanner::acquire(const Expr& bytes) {
  if (free_slots_.empty()) {
    if (sizes_.empty() && free_arenas_.empty()) {
      free_arenas_.push_back(arenas());
      tenants_.push_back(0);
    }
    const int64_t arena = sizes_.empty() ? free_arenas_.back() : arena_of_.back();
    if (sizes_.empty()) free_arenas_.pop_back();
    free_slots_.push_back(arena_of_.size());
    arena_of_.push_back(arena);
    sizes_.emplace_back();
  }
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  ++tenants_[arena_of_[slot]];
  std::vector<Expr>& sizes = sizes_[slot - first_slot()];
  if (std::ranges::none_of(sizes, [&](const Expr& size) { return can_prove(bytes <= size); })) {
    std::erase_if(sizes, [&](const Expr& size) { return can_prove(size <= bytes); });
    sizes.push_back(bytes);
  }
  return slot;
}

void ArenaPlanner::release(size_t slot) {
  const int64_t arena = arena_of_[slot];
  --tenants_[arena];
  if (slot >= first_slot()) {
    free_slots_.push_back(slot);
  } else if (tenants_[arena] == 0) {
    free_arenas_.push_back(arena);
  }
}

std::optional<ArenaPlanner::Stretch> ArenaPlanner::end_stretch() {
  if (sizes_.empty()) return std::nullopt;
  Stretch stretch{arena_of_.back(), static_cast<int64_t>(first_slot())};
  for (const std::vector<Expr>& sizes : sizes_) {
    Expr bytes = sizes.front();
    for (size_t i = 1; i < sizes.size(); ++i) bytes = maximum(bytes, sizes[i]);
    stretch.bytes.push_back(simplify(bytes));
  }
  sizes_.clear();
  free_slots_.clear();
  if (tenants_[stretch.arena] == 0) free_arenas_.push_back(stretch.arena);
  return stretch;
}

}  // namespace hone
