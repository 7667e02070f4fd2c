#pragma once
// The table of instructions, in parts. `Instruction` says what each field of a row means.
#include <vector>

#include "hone/ir/instruction.h"

namespace hone {

std::vector<Instruction> cpu_instructions();
std::vector<Instruction> nibble_dot_instructions();
std::vector<Instruction> warp_instructions();
std::vector<Instruction> warpgroup_instructions();

}  // namespace hone
