#include <utility>

#include "hone/core/fail.h"
#include "hone/cost_model/features.h"
#include "hone/lower/lower.h"
#include "hone/lower/passes.h"
#include "hone/schedule/offload.h"
#include "spaces.h"

namespace hone {
namespace {

/// Some settings follow from where tensors lie, so only lowering tells them.
bool takes_all_calls(const Backend& backend, const Schedule& schedule) {
  return !contains(lower(schedule).run.body, [&](const Stmt& stmt) {
    return stmt.as<Invoke>() != nullptr && !backend.accepts(stmt.as<Invoke>()->settings);
  });
}

bool can_be_built(const Schedule& schedule, const Target& target) {
  try {
    static_cast<void>(fit_to_target(lower(schedule).run, target));
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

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

Features features_of(const Schedule& schedule, const SpaceContext& context) {
  const LoweredKernel kernel = lower_or_explain(schedule);
  std::vector<Tensor> cold;
  if (context.cold_weights) {
    cold = kernel.prepared;
    for (const Operand& operand : schedule.workload().operands()) {
      if (operand.layout_free) cold.push_back(operand.tensor);
    }
  }
  return extract_features(kernel.run, context.target, context.sizes, cold);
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

Trace default_trace(const Workload& workload, const SpaceContext& context) {
  Schedule schedule(workload);
  built_in_space(schedule, context);
  return schedule.trace();
}

Trace plain_trace(const Workload& workload, const SpaceContext& context) {
  Schedule schedule(workload);
  (context.target.is_gpu() ? gpu_space : cpu_space)(schedule, context, {}, Ambition::Plain);
  return schedule.trace();
}

Trace without_threads(Trace trace) {
  std::erase_if(trace.steps,
                [](const Step& step) { return std::holds_alternative<Parallel>(step); });
  return trace;
}

Trace shared_by_rows(const Workload& workload, const Trace& trace,
                     const SpaceContext& context) try {
  Decisions decisions = trace.decisions();
  bool is_by_columns = false;
  for (auto& [name, value] : decisions) {
    if (name.ends_with(".columns_first")) is_by_columns |= std::exchange(value, 0) != 0;
  }
  if (!is_by_columns) return trace;
  std::erase_if(decisions, [](const auto& decision) {
    return decision.first.find(".task_") != std::string::npos;
  });
  Schedule schedule(workload, {decisions});
  built_in_space(schedule, context);
  return can_be_built(schedule, context.target) ? schedule.trace() : trace;
} catch (const Refusal&) {
  return trace;
}

std::optional<Trace> offloaded_trace(const Workload& workload, const SpaceContext& context,
                                     const Backend& backend) {
  Schedule schedule(workload);
  // From the last stage, so that the largest pattern wins.
  for (size_t i = workload.stages().size(); i-- > 0;) {
    for (const std::string& pattern : pattern_names()) {
      const std::string& stage = workload.stages()[i].tensor.name();
      try {
        Schedule tried = schedule;
        tried.apply(Offload{stage, pattern, backend.name});
        if (takes_all_calls(backend, tried)) schedule = std::move(tried);
      } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the pattern does not end here
      }
    }
  }
  if (schedule.trace().steps.empty()) return std::nullopt;
  built_in_space(schedule, context);
  return schedule.trace();
}

}  // namespace hone
