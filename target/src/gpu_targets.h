#pragma once
#include <optional>
#include <string>
#include <vector>

#include "hone/target.h"

namespace hone {

/// None unless `spelling` is meant to name a GPU.
std::optional<Target> resolve_gpu_target(const std::string& spelling);

std::vector<std::string> gpu_target_names();

}  // namespace hone
