#include <algorithm>

#include "hone/core/fail.h"
#include "hone/core/wording.h"
#include "hone/target/instructions.h"
#include "rows.h"

namespace hone {

std::span<const Instruction> all_instructions() {
  static const std::vector<Instruction> table = [] {
    std::vector<Instruction> rows = cpu_instructions();
    std::ranges::move(nibble_dot_instructions(), std::back_inserter(rows));
    std::ranges::move(warp_instructions(), std::back_inserter(rows));
    std::ranges::move(warpgroup_instructions(), std::back_inserter(rows));
    return rows;
  }();
  return table;
}

std::vector<const Instruction*> instructions_of(const Target& target) {
  std::vector<const Instruction*> rows;
  for (const Instruction& row : all_instructions()) {
    if (row.needs.are_met_by(target)) rows.push_back(&row);
  }
  return rows;
}

const Instruction& instruction_named(const std::string& name) {
  const std::span<const Instruction> rows = all_instructions();
  const auto found = std::ranges::find(rows, name, &Instruction::name);
  if (found != rows.end()) return *found;
  std::vector<std::string> names;
  std::ranges::transform(rows, std::back_inserter(names), &Instruction::name);
  fail<Refusal>("there is no instruction '{}'{}", name, did_you_mean(name, names));
}

}  // namespace hone
