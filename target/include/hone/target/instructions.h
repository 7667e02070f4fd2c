#pragma once
#include <span>
#include <string>
#include <vector>

#include "hone/ir/instruction.h"

namespace hone {

/// Those of all machines. Of two that are as quick, the earlier is preferred.
std::span<const Instruction> all_instructions();

std::vector<const Instruction*> instructions_of(const Target& target);

/// Refuses a name that is not in the table.
const Instruction& instruction_named(const std::string& name);

}  // namespace hone
