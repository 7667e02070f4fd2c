#pragma once
// Reading the files that users name.
#include <filesystem>
#include <string>
#include <string_view>

namespace hone {

/// Throws `Error`.
std::string read_whole_file(const std::filesystem::path& path);

/// Whether `name` ends in .json, in either case.
bool is_json_file(std::string_view name);

}  // namespace hone
