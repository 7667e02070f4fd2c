#pragma once
// Finding a compiled model again, without importing its source.
//
// Each entry is a folder that never changes, named REQUEST-SOURCES. The first digest is of what is
// known at once: the model's file, the flags and this program. The second is of the external data
// and the records, which only the entry itself can name.
#include <functional>

#include "commands.h"
#include "hone/driver/job.h"

namespace hone {

using WriteLibrary = std::function<Report(const Job& job, const std::filesystem::path& library)>;

/// What `write` reports, or once did for the same sources, with the `files` of an entry in `cache`.
/// Removing entries is left to the caller.
Report compile_into_cache(const ModelFlags& flags, const std::filesystem::path& cache,
                          const WriteLibrary& write);

}  // namespace hone
