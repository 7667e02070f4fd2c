#pragma once
#include <optional>
#include <string>
#include <vector>

#include "hone/driver/job.h"
#include "hone/runtime/manifest.h"
#include "weight_preparation.h"

namespace hone {

/// The name under which a library exports a task's kernel. Profilers show it.
std::string kernel_symbol(const Task& task);

/// The job's plan in the runtime's terms.
Manifest make_manifest(const Job& job, const PreparedWeights& weights);

}  // namespace hone
