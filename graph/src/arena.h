#pragma once
#include <optional>
#include <vector>

#include "hone/expr.h"

namespace hone {

/// Hands out slots, each of which holds one intermediate tensor after another. The one freed last
/// is used first, as it is likeliest to be in cache.
///
/// An arena is laid out at once, so it holds the slots of one *stretch* of the program, in which no
/// size is computed. It serves another stretch when all of those are free.
class ArenaPlanner {
 public:
  struct Stretch {
    int64_t arena = 0;
    int64_t first_slot = 0;
    std::vector<Expr> bytes;  // of each slot's largest tenant
  };

  size_t acquire(const Expr& bytes);
  void release(size_t slot);
  /// Ends the current stretch, if it has slots.
  std::optional<Stretch> end_stretch();

  [[nodiscard]] int64_t arena_of(size_t slot) const { return arena_of_[slot]; }
  [[nodiscard]] int64_t arenas() const { return std::ssize(tenants_); }
  [[nodiscard]] int64_t slots() const { return std::ssize(arena_of_); }

 private:
  [[nodiscard]] size_t first_slot() const { return arena_of_.size() - sizes_.size(); }

  std::vector<int64_t> arena_of_;  // for each slot
  std::vector<int> tenants_;       // of each arena
  std::vector<int64_t> free_arenas_;
  /// For each slot of the current stretch, those of its tenants' sizes that could be the largest.
  std::vector<std::vector<Expr>> sizes_;
  std::vector<size_t> free_slots_;
};

}  // namespace hone
