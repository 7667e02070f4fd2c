#pragma once
#include <filesystem>

#include "hone/driver/job.h"

namespace hone {

/// Compiles each task with its best recorded schedule, and prepares the weights. It measures
/// nothing, so the same model, target and records give the same bytes. The files are replaced by
/// renaming, and are left as they were if it throws.
Compilation compile(const Job& job, const CompileOptions& options);

/// Throws what `compile` would for a `library` that cannot be written. Call it before a long
/// tuning.
void check_destination(const std::filesystem::path& library);

}  // namespace hone
