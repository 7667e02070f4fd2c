#pragma once
// The built-in space for each kind of target. The rules of `first` are asked before their own.
#include <cstdint>
#include <vector>

#include "hone/space.h"

namespace hone {

/// What a schedule attempts. A default takes the first that lowers, and fits the target.
enum class Ambition : uint8_t {
  Fused,
  Apart,  // each group is computed whole
  Plain,  // so is each stage, in the simplest loops
};

void cpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition);
void gpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition);

/// The decision that says which `GpuInstructions` a schedule may take, and its options.
inline constexpr const char* instructions_decision = "instructions";
std::vector<int64_t> instruction_options(const Target& target);

/// Replaces the schedule that the rules prefer, if the trained model knows a better one.
void consult_trained_model(Schedule& preferred, const SpaceContext& context);

}  // namespace hone
