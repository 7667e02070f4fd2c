#pragma once
#include <filesystem>
#include <optional>
#include <string>

namespace hone {

/// The folder that --db means, as an absolute path.
std::filesystem::path database_path(const std::optional<std::string>& flag);

/// The same for a command that only reads, which may find that there is no default folder.
/// Throws `Error` if a folder that the flag names is missing.
std::optional<std::filesystem::path> existing_database(const std::optional<std::string>& flag);

}  // namespace hone
