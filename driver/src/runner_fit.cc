#include "runner_fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/codegen/codegen.h"
#include "hone/core/cuda_version.h"
#include "hone/core/wording.h"
#include "hone/target/names.h"

namespace hone {

std::string objection(const Target& target, const std::string& device, const RunnerInfo& runner) {
  const std::string refusal = fmt::format("cannot tune for {}", target.name);
  if (target.device != runner.device ||
      !runs_capability(runner.capability, target.gpu.capability)) {
    return fmt::format(
        "{}, as it uses {} ({}{})", refusal, runner.processor, to_string(runner.device),
        runner.device == DeviceKind::Cuda ? fmt::format(":sm_{}", runner.capability) : "");
  }
  if (!device.empty() && device != runner.processor)
    return fmt::format("{} on {}, as it uses {}", refusal, device, runner.processor);
  if (target.device == DeviceKind::OpenCl && (target.gpu.threads_per_block > runner.group_threads ||
                                              target.gpu.shared_bytes > runner.local_bytes)) {
    return fmt::format("{}, as a work-group of its {} has only {} and {} bytes of local memory",
                       refusal, runner.processor, counted(runner.group_threads, "thread"),
                       runner.local_bytes);
  }
  if (const std::string reason = driver_objection(runner.driver_version, nvrtc_version_for(target));
      !reason.empty())
    return fmt::format("{}, as {}", refusal, reason);
  if (target.architecture != runner.architecture) {
    return fmt::format("{}, which is {}, as it is {}", refusal, to_string(target.architecture),
                       to_string(runner.architecture));
  }
  std::vector<std::string> missing;
  std::ranges::set_difference(target.features, runner.features, std::back_inserter(missing));
  return missing.empty() ? ""
                         : fmt::format("{}, as it lacks {}", refusal, fmt::join(missing, ", "));
}

}  // namespace hone
