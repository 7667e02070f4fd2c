#pragma once
#include <optional>
#include <vector>

#include "hone/schedule/state.h"
#include "regions.h"

namespace hone {

/// A place in a stage's loops: the values of those entered so far, and all that follows from them.
class Cursor {
 public:
  /// A peeled split whose outer loop has been entered, so that its tile is either full or the last.
  struct Fork {
    LoopId inner;
    Expr is_full, full_extent, tail_extent;
  };

  /// Outside all loops, about to compute `region` of the stage.
  Cursor(const StageSchedule& schedule, const Region& region);

  void enter(LoopId loop, Expr value) { values_[loop] = std::move(value); }
  /// `schedule` has the same loops, but another formula.
  void follow(const StageSchedule& schedule) { schedule_ = &schedule; }
  void fix_extent(LoopId loop, Expr extent) { extents_[loop] = std::move(extent); }

  [[nodiscard]] const StageSchedule& schedule() const { return *schedule_; }
  /// Refuses a loop whose extent depends on one not yet entered.
  [[nodiscard]] Expr extent(LoopId loop) const;
  [[nodiscard]] std::optional<Expr> value(LoopId loop) const;
  /// What the axes, then the reduced axes, still range over.
  [[nodiscard]] Region domain() const;
  [[nodiscard]] std::optional<Fork> next_fork() const;

 private:
  [[nodiscard]] Span span(LoopId loop) const;

  const StageSchedule* schedule_;
  Indices origin_;
  std::vector<std::optional<Expr>> values_, extents_;
};

}  // namespace hone
