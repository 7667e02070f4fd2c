#include "spaces.h"

namespace hone {
namespace {

/// The rules name an instruction from a stage's formula, and its loops may yet turn out to differ.
/// That should cost the one instruction, and not the whole schedule.
Schedule with_any_instructions(const Schedule& schedule) {
  Trace trace = schedule.trace();
  for (Step& step : trace.steps) {
    if (auto* tensorize = std::get_if<Tensorize>(&step)) *tensorize = {tensorize->loop};
  }
  return replay(schedule.workload(), trace);
}

}  // namespace

void built_in_space(Schedule& schedule, const SpaceContext& context) {
  const bool is_fresh_default = schedule.takes_defaults() && schedule.trace().steps.empty();
  built_in_space_with({})(schedule, context);
  if (is_fresh_default) consult_trained_model(schedule, context);
}

Space built_in_space_with(std::vector<Rule> rules) {
  return [rules = std::move(rules)](Schedule& schedule, const SpaceContext& context) {
    const auto space = context.target.is_gpu() ? gpu_space : cpu_space;
    if (!schedule.takes_defaults()) return space(schedule, context, rules, Ambition::Fused);
    for (const Ambition ambition : {Ambition::Fused, Ambition::Apart}) {
      try {
        Schedule attempt = schedule;
        space(attempt, context, rules, ambition);
        if (!can_be_built(attempt, context.target)) {
          attempt = with_any_instructions(attempt);
          if (!can_be_built(attempt, context.target)) continue;
        }
        schedule = std::move(attempt);
        return;
      } catch (const Refusal&) {
        continue;  // a rule of the user's own is asked again below
      }
    }
    space(schedule, context, rules, Ambition::Plain);
  };
}

}  // namespace hone
