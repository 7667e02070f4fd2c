#pragma once
// This machine, and what it can run.
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/target.h"

namespace hone {

/// Whether a CUDA capability is a Tegra's: Orin's, or Thor's before and since CUDA 13.
constexpr bool is_tegra(int capability) {
  return capability == 87 || capability == 101 || capability == 110;
}

/// Whether a CUDA device of capability `device` runs machine code made for `code`.
constexpr bool runs_capability(int device, int code) {
  if (is_tegra(device) || is_tegra(code)) return device == code;
  return device / 10 == code / 10 && device >= code;
}

/// The instruction sets, in LLVM's spelling, that Hone may use and that it can detect at load time.
std::span<const std::string_view> known_features(Architecture architecture);

std::string host_name();
Architecture host_architecture();
/// The known features that this processor and its operating system support, sorted.
std::vector<std::string> host_features();
/// The lines of /proc/cpuinfo that tell this kind of processor from others.
std::string host_identity();
/// The numbers of the cores that this process may run on.
std::vector<int> allowed_cores();
/// The cores that this process may use, by its affinity and its cgroup's quota.
int available_cores();

}  // namespace hone
