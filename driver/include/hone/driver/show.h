#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "hone/driver/job.h"

namespace hone {

/// The stages that a task passes through.
enum class View : uint8_t { Workload, Trace, Loops, Source, Assembly };

/// The position of the one task whose key starts with `prefix`. Throws `UsageError`.
size_t find_task(const Job& job, const std::string& prefix);

/// A text for each of the tasks at `positions`, with the schedule that `compile` would take.
std::vector<std::string> show(const Job& job, const std::vector<size_t>& positions, View view);

}  // namespace hone
