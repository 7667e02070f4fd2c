#pragma once
#include <span>
#include <string_view>

#include "hone/ir/instruction.h"
#include "hone/ir/stmt.h"

namespace hone {

/// The workload whose `Workload::text` this is. Throws `Error`, naming the line at fault.
Workload parse_workload(std::string_view text);

/// The loop nest that `to_string` printed, which may call any of `instructions`. Each allocation
/// lasts to the end of the statements at its depth. Throws `Error`, naming the line at fault.
LoopNest parse_loop_nest(std::string_view text, std::span<const Instruction> instructions = {});

}  // namespace hone
