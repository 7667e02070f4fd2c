#pragma once
// The loops of a scan or an update, which CPUs and GPUs arrange differently.
#include "loops.h"

namespace hone {

/// Whether `stage` is an update, or the scan that counts the steps of its recurrence.
bool is_sequential(const StageSchedule& stage);

/// The other scans that take their steps in the loop of `stage`, from the last.
std::vector<Stage> scans_within(const ScheduleState& state, const Stage& stage);

/// The loops of such a stage, as yet unscheduled, by what may be done with them.
struct SequenceLoops {
  SequenceLoops(const ScheduleState& state, const Stage& stage);

  Loops independent;  // these may run outside the steps, and at the same time
  Loops steps;        // these keep their order
  Loops within;       // the other axes, which run within a step
  Loops terms;        // the reduced axes of a scan
};

}  // namespace hone
