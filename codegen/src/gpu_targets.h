#pragma once
#include <optional>
#include <string>

#include "hone/core/target.h"

namespace hone {

/// None unless `spelling` is meant to name a GPU.
std::optional<Target> resolve_gpu_target(const std::string& spelling);

}  // namespace hone
