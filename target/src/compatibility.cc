#include "hone/target/compatibility.h"

#include <algorithm>

#include "hone/core/host.h"

namespace hone {
namespace {

/// Schedules, unlike machine code, carry over to later generations of GPU. But each Tegra is too
/// unlike any other GPU to share them.
bool carry_over(const GpuTraits& tuned, const GpuTraits& gpu) {
  const bool generation_fits = is_tegra(tuned.capability) || is_tegra(gpu.capability)
                                   ? tuned.capability == gpu.capability
                                   : tuned.capability <= gpu.capability;
  // A CUDA schedule seldom needs all that its card has, and one that does not fit is passed over.
  return generation_fits && tuned.threads_per_block <= gpu.threads_per_block &&
         (tuned.capability > 0 || tuned.shared_bytes <= gpu.shared_bytes);
}

}  // namespace

bool schedules_carry_over(const Target& tuned, const Target& target) {
  return tuned.architecture == target.architecture && tuned.device == target.device &&
         carry_over(tuned.gpu, target.gpu) &&
         std::ranges::includes(target.features, tuned.features) &&
         tuned.vector_bytes() == target.vector_bytes();
}

}  // namespace hone
