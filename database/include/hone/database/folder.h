#pragma once
#include <filesystem>
#include <optional>
#include <vector>

namespace hone {

/// The `named` folder, or else ./tuning-db, as an absolute path.
std::filesystem::path database_path(const std::optional<std::filesystem::path>& named);

/// The same for work that only reads, which may find that there is no default folder.
/// Throws `Error` if a named folder is missing.
std::optional<std::filesystem::path> existing_database(
    const std::optional<std::filesystem::path>& named);

/// The files in `folder` that a reader opens, sorted. Throws `Error`.
std::vector<std::filesystem::path> record_files(const std::filesystem::path& folder);

}  // namespace hone
