#include "gpu_targets.h"

#include <array>

#include "hone/codegen/targets.h"
#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/parse_number.h"
#include "hone/core/wording.h"
#include "hone/runtime/device.h"

namespace hone {
namespace {

struct CudaGeneration {
  int capability, processors;
  int64_t cache_mib;
};

// A common card of each generation. The last that is not newer than the target counts.
constexpr std::array<CudaGeneration, 7> generations{{{75, 40, 4},
                                                     {80, 108, 40},
                                                     {86, 72, 6},
                                                     {89, 58, 48},
                                                     {90, 132, 50},
                                                     {100, 148, 126},
                                                     {120, 84, 64}}};

int capability_of(const std::string& spelling) {
  constexpr std::string_view prefix = "cuda:sm_";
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

}  // namespace

std::vector<std::string> gpu_target_names() {
  std::vector<std::string> names{"cuda", "opencl"};
  for (const CudaGeneration& generation : generations) {
    names.push_back(fmt::format("cuda:sm_{}", generation.capability));
  }
  return names;
}

std::optional<Target> resolve_gpu_target(const std::string& spelling) {
  if (spelling != "opencl" && !spelling.starts_with("cuda")) return std::nullopt;
  Target target = baseline_target(host_architecture());
  target.name = spelling;
  target.device = spelling == "opencl" ? DeviceKind::OpenCl : DeviceKind::Cuda;
  if (target.device == DeviceKind::OpenCl) return target;

  const int capability = capability_of(spelling);
  if (capability < generations[0].capability) {
    fail<UsageError>("Hone needs sm_{} or later, but the target {} is sm_{}",
                     generations[0].capability, spelling, capability);
  }
  target.name = fmt::format("cuda:sm_{}", capability);
  for (const CudaGeneration& generation : generations) {
    if (generation.capability > capability) break;
    target.gpu = {capability, generation.processors, 1024, int64_t{48} << 10};
    target.l3_bytes = generation.cache_mib << 20;
  }
  return target;
}

}  // namespace hone
