#pragma once
// Temporary files and folders, which a later process clears if theirs is killed. Each is locked
// for as long as its process lives, and its name tells which kernel holds that lock.
#include <filesystem>

#include "hone/core/descriptor.h"

namespace hone {

struct Temporary {
  std::filesystem::path path;
  /// Holds the lock. A file is open for writing.
  Descriptor descriptor;
};

/// Makes an empty file, or a private folder, in `folder`. Throws `Error`.
Temporary make_temporary(const std::filesystem::path& folder, std::filesystem::file_type type);

/// Removes the temporaries in `folder` whose processes are dead, as far as this user may.
void clear_abandoned(const std::filesystem::path& folder);

}  // namespace hone
