#pragma once
#include <cstdint>
#include <filesystem>

namespace hone {

/// How many cores the tightest CPU quota on this process keeps busy, rounded up; INT64_MAX if it
/// has none. /proc and the cgroups, of version 1 or 2, are read under `root`.
int64_t cores_in_cgroup_quota(const std::filesystem::path& root = "/");

}  // namespace hone
