#pragma once
#include "selection.h"

namespace hone {

/// The second half of `compile`: writes the model with the schedules that were selected.
void write_model(const Job& job, const std::vector<Selection>& selections,
                 const CompileOptions& options);

}  // namespace hone
