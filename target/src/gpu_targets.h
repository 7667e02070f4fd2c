#pragma once
#include <optional>
#include <string>
#include <vector>

#include "hone/target.h"

namespace hone {

/// The unit of sizes in the names of targets.
constexpr int64_t kib = 1024;

/// None unless `spelling` is meant to name a GPU.
std::optional<Target> resolve_gpu_target(const std::string& spelling);

std::vector<std::string> gpu_target_names();

}  // namespace hone
