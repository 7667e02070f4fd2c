#pragma once
#include <filesystem>

#include "hone/driver/job.h"

namespace hone {

/// Compiles each task with its best recorded schedule, and prepares the weights. It measures
/// nothing, so the same model, target and records give the same bytes. Whenever it fails or is
/// killed, the old model or a new one loads.
Compilation compile(const Job& job, const CompileOptions& options);

/// Throws what `compile` would for a `library` that cannot be written, or that would take the place
/// of a file that must stay. Call it before a long tuning.
void check_destination(const Job& job, const std::filesystem::path& library);

}  // namespace hone
