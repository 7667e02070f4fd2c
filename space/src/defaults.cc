#include "hone/space/defaults.h"

#include <utility>

#include "hone/lower/lower.h"
#include "hone/schedule/offload.h"
#include "hone/target/gpu_facts.h"
#include "spaces.h"

namespace hone {
namespace {

/// Some settings follow from where tensors lie, so only lowering tells them.
bool takes_all_calls(const Backend& backend, const Schedule& schedule) {
  return !contains(lower(schedule).run.body, [&](const Stmt& stmt) {
    return stmt.as<Invoke>() != nullptr && !backend.accepts(stmt.as<Invoke>()->settings);
  });
}

}  // namespace

Trace default_trace(const Workload& workload, const SpaceContext& context) {
  Schedule schedule(workload);
  built_in_space(schedule, context);
  return schedule.trace();
}

std::vector<Decisions> favoured_decisions(const Target& target) {
  std::vector<Decisions> favoured;
  for (const int64_t option : instruction_options(target)) {
    if (option > static_cast<int64_t>(proven_instructions))
      favoured.insert(favoured.begin(), {{instructions_decision, option}});
  }
  return favoured;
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
