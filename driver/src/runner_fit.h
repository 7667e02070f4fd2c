#pragma once
#include <string>

#include "hone/runner/messages.h"

namespace hone {

/// Why `runner` cannot time kernels for `target`, or nothing. Unless `device` is empty, its GPU
/// must have that name.
std::string objection(const Target& target, const std::string& device, const RunnerInfo& runner);

}  // namespace hone
