#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hone/driver/job.h"

namespace hone {

/// The stages that a task passes through.
enum class View : uint8_t { Workload, Trace, Loops, Source, Assembly };

/// The position of the one task whose key starts with `prefix`. Throws `UsageError`.
size_t find_task(const Job& job, const std::string& prefix);

/// A text for each of the tasks at `positions`, with the schedule that `compile` would take.
/// Loops are as the schedule gives them, or as they are `after` a pass.
std::vector<std::string> show(const Job& job, const std::vector<size_t>& positions, View view,
                              const std::optional<std::string>& after = {});

}  // namespace hone
