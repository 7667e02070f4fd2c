#include "hone/core/cgroup.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "hone/core/arithmetic.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr int64_t unlimited = INT64_MAX;

/// A line of /proc/self/mountinfo.
struct Mount {
  /// The group that appears at `point`. In a container it may be the container's own.
  fs::path top;
  fs::path point;
  std::string type;
  std::string options;
};

/// mountinfo writes a space as \040, and a backslash as \134.
std::string unescaped(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at)
    text.replace(at, 4, 1,
                 static_cast<char>(std::strtol(text.substr(at + 1, 3).c_str(), nullptr, 8)));
  return text;
}

Mount parse_mount(const std::string& line) {
  std::istringstream fields(line);
  std::string skipped;
  std::string top;
  std::string point;
  fields >> skipped >> skipped >> skipped >> top >> point;
  while (skipped != "-" && fields >> skipped) {
  }
  Mount mount{unescaped(top), unescaped(point)};
  fields >> mount.type >> skipped >> mount.options;
  return mount;
}

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

/// From the lines "ID:CONTROLLERS:GROUP", where version 2 names no controllers.
fs::path own_group(const fs::path& root, bool is_version_1) {
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(lines, id, ':') &&
                                           std::getline(lines, controllers, ':') &&
                                           std::getline(lines, group);) {
    if (is_version_1 ? lists_cpu(controllers) : controllers.empty()) return group;
  }
  return "/";
}

/// A quota that is absent, "max" or -1 is no limit.
int64_t cores_allowed_by(const fs::path& group, bool is_version_1) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_1) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  } else {
    std::ifstream(group / "cpu.max") >> quota >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : unlimited;
}

}  // namespace

int64_t cores_in_cgroup_quota(const fs::path& root) {
  int64_t cores = unlimited;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const Mount mount = parse_mount(line);
    const bool is_version_1 = mount.type == "cgroup" && lists_cpu(mount.options);
    if (!is_version_1 && mount.type != "cgroup2") continue;

    // Each group from the top of the mount down to the process's own may set a limit.
    fs::path group = root / mount.point.relative_path();
    for (const fs::path& step : "." / own_group(root, is_version_1).lexically_relative(mount.top)) {
      if (step == "..") break;
      group /= step;
      cores = std::min(cores, cores_allowed_by(group, is_version_1));
    }
  }
  return cores;
}

}  // namespace hone
