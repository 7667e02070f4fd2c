#pragma once
#include "hone/schedule/state.h"

namespace hone {

struct Respelling {
  Step step;
  bool has_changed = false;
};

/// `step` in the names of `to`, which has taken the same steps as `from` under other names. Those
/// that `to` has already, and those that neither has, stay as they are.
Respelling respell(Step step, const ScheduleState& from, const ScheduleState& to);

}  // namespace hone
