#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "commands.h"

namespace hone {

struct ListedJob {
  /// The model as the file spells it, with its shapes and options, but not its target.
  std::string name;
  ModelFlags flags;
};

/// One for each combination of an entry's targets, threads and shapes. docs/nightly.md describes
/// the file. Throws `Error`, naming the entry and field at fault.
std::vector<ListedJob> read_jobs_file(const std::filesystem::path& file);

}  // namespace hone
