#pragma once
#include "hone/target.h"

namespace hone {

/// Whether schedules that were tuned for `tuned` suit `target`: it has all the instruction sets and
/// GPU resources that they may use, and vectors of the same width.
bool schedules_carry_over(const Target& tuned, const Target& target);

}  // namespace hone
