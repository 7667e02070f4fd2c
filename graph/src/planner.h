#pragma once
#include "import.h"
#include "plan_sampler.h"

namespace hone {

/// Turns each graph's formulas into calls and its controls into steps, and finds storage for the
/// tensors that pass between them. Expects all passes to have run.
Plan plan_calls(const ImportedModel& model, bool for_gpu, PlanSampler& sampler);

}  // namespace hone
