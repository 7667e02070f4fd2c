#include "gpu_targets.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/parse_number.h"
#include "hone/core/wording.h"
#include "hone/runtime/device.h"
#include "hone/target/names.h"

namespace hone {
namespace {

constexpr GpuTraits usual_limits;

struct CudaGeneration {
  int capability, processors;
  int64_t cache_mib;
  /// The most that one block may have.
  int64_t shared_kib;
};

// A common card of each generation. The last that is not newer than the target counts.
constexpr std::array<CudaGeneration, 9> generations{{{75, 40, 4, 64},
                                                     {80, 108, 40, 163},
                                                     {86, 72, 6, 99},
                                                     {87, 16, 4, 163},
                                                     {89, 58, 48, 99},
                                                     {90, 132, 50, 227},
                                                     {100, 148, 126, 227},
                                                     {110, 20, 32, 227},
                                                     {120, 84, 64, 99}}};

int capability_of(const std::string& spelling) {
  constexpr std::string_view prefix = "cuda:sm_";
  if (spelling == "cuda:sm_90a") return 90;
  if (spelling == "cuda") {
    try {
      return describe_gpu({DeviceKind::Cuda}).capability;
    } catch (const Error& error) {
      fail(
          "the target cuda is this machine's GPU, but {}; to compile without one, name it, as in "
          "cuda:sm_90",
          error.what());
    }
  }
  const auto capability = spelling.starts_with(prefix)
                              ? parse_number<int>(spelling.substr(prefix.size()))
                              : std::nullopt;
  if (!capability) {
    fail<UsageError>("unknown target '{}'{}; a CUDA target is cuda, or like cuda:sm_90", spelling,
                     did_you_mean(spelling, gpu_target_names()));
  }
  return *capability;
}

Target gpu_target(DeviceKind device) {
  Target target = baseline_target(host_architecture());
  target.device = device;
  return target;
}

Target cuda_target(const std::string& spelling) {
  const int capability = capability_of(spelling);
  if (capability < generations[0].capability) {
    fail<UsageError>("Hone needs sm_{} or later, but the target {} is sm_{}",
                     generations[0].capability, spelling, capability);
  }
  Target target = gpu_target(DeviceKind::Cuda);
  target.name = fmt::format("cuda:sm_{}", capability);
  for (const CudaGeneration& generation : generations) {
    if (generation.capability > capability) break;
    target.gpu = {capability, generation.processors, 1024, generation.shared_kib * kib};
    target.l3_bytes = generation.cache_mib << 20;
  }
  return target;
}

Target opencl_target(int64_t group_threads, int64_t local_kib) {
  Target target = gpu_target(DeviceKind::OpenCl);
  target.gpu.threads_per_block = group_threads;
  target.gpu.shared_bytes = local_kib * kib;
  target.name = "opencl";
  if (group_threads != usual_limits.threads_per_block)
    target.name += fmt::format(",group={}", group_threads);
  if (local_kib * kib != usual_limits.shared_bytes)
    target.name += fmt::format(",local={}", local_kib);
  return target;
}

Target parse_opencl_target(const std::string& spelling) {
  int64_t group_threads = usual_limits.threads_per_block;
  int64_t local_kib = usual_limits.shared_bytes / kib;
  std::istringstream parts(spelling);
  std::string limit;
  std::getline(parts, limit, ',');  // "opencl"
  while (std::getline(parts, limit, ',')) {
    const int value = parse_number<int>(limit.substr(limit.find('=') + 1)).value_or(-1);
    if (limit.starts_with("group=") && value > 0) {
      group_threads = value;
    } else if (limit.starts_with("local=") && value >= 0) {
      local_kib = value;
    } else {
      fail<UsageError>(
          "target '{}' has '{}', which is neither a work-group's threads, such as group=64, nor "
          "its local memory in KiB, such as local=16",
          spelling, limit);
    }
  }
  return opencl_target(group_threads, local_kib);
}

}  // namespace

Target opencl_target_within(int64_t group_threads, int64_t local_bytes) {
  return opencl_target(std::min(group_threads, usual_limits.threads_per_block),
                       std::min(local_bytes, usual_limits.shared_bytes) / kib);
}

std::vector<std::string> gpu_target_names() {
  std::vector<std::string> names{"cuda", "opencl"};
  for (const CudaGeneration& generation : generations) {
    names.push_back(fmt::format("cuda:sm_{}", generation.capability));
  }
  return names;
}

std::optional<Target> resolve_gpu_target(const std::string& spelling) {
  if (spelling.starts_with("cuda")) return cuda_target(spelling);
  if (spelling == "opencl" || spelling.starts_with("opencl,")) return parse_opencl_target(spelling);
  return std::nullopt;
}

}  // namespace hone
