// What a space may ask about the loops that a schedule leads to.
#include "hone/cost_model/features.h"
#include "hone/lower/lower.h"
#include "hone/lower/passes.h"
#include "hone/space.h"

namespace hone {

bool can_be_built(const Schedule& schedule, const Target& target) {
  try {
    static_cast<void>(fit_to_target(lower(schedule).run, target));
    return true;
  } catch (const Refusal&) {
    return false;
  }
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

}  // namespace hone
