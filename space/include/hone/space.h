#pragma once
// Search spaces, and the built-in one.
#include <cstdint>
#include <functional>
#include <vector>

#include "hone/cost_model.h"
#include "hone/schedule.h"
#include "hone/target.h"

namespace hone {

/// What a space may know besides the workload.
struct SpaceContext {
  Target target;
  /// A typical value for each of the workload's symbols. Schedules are right at every size.
  std::vector<int64_t> sizes;
  /// Whether the layout-free operands will have left the caches by the time that it runs.
  bool cold_weights = false;
};

/// Whether `schedule` lowers to loops that fit the target.
bool can_be_built(const Schedule& schedule, const Target& target);
/// What a cost model would know of `schedule`. Refuses one that does not lower or fit the target.
Features features_of(const Schedule& schedule, const SpaceContext& context);

/// A search space: a function that applies steps to a fresh schedule, sampling as it goes. The same
/// decisions must lead to the same steps. It may throw `Refusal` for some decisions, but not for
/// the defaults. It is called from several threads at once.
using Space = std::function<void(Schedule&, const SpaceContext&)>;

/// The space that Hone derives from the workload's formulas and the target. Its default is what the
/// rules prefer, unless the trained model expects a point nearby to be clearly faster.
void built_in_space(Schedule& schedule, const SpaceContext& context);

/// A stage that is stored, with the reduction, if any, that is computed tile by tile inside it.
/// Both have the same shape. `core` is `head` itself when there is no separate reduction.
struct Group {
  Stage head;
  Stage core;

  [[nodiscard]] bool has_epilogue() const { return head.tensor != core.tensor; }
};

/// A part of the built-in space. Once cheap stages are inlined, each group, from the last, is
/// offered to the rules in turn, until one schedules its head and returns true. Any other stage
/// that a rule schedules, such as the core alone, is left so; those in plain loops are offered
/// next. A rule may sample whether to take a group at all.
using Rule = std::function<bool(Schedule&, const Group&, const SpaceContext&)>;

/// The built-in space, with `rules` asked before its own. Its default is what the rules prefer.
Space built_in_space_with(std::vector<Rule> rules);

}  // namespace hone
