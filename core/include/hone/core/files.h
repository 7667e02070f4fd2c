#pragma once
// Reading the files that users name.
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>

namespace hone {

/// Throws `Error`.
std::string read_whole_file(const std::filesystem::path& path);
/// The same, but no more than the first `bytes`.
std::string read_start_of_file(const std::filesystem::path& path, size_t bytes);

/// Whether this `errno` says that there is no such file. NFS reports one that another machine has
/// removed as stale.
inline bool is_gone(int error) { return error == ENOENT || error == ESTALE; }

/// Whether `name` ends in .json, in either case.
bool is_json_file(std::string_view name);

}  // namespace hone
