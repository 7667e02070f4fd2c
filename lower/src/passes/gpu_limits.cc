#include "gpu_limits.h"

#include "hone/core/fail.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {

LoopNest check_limits(const LoopNest& nest, const Target& target) {
  for (const GpuKernel& kernel : gpu_kernels(nest)) {
    require(kernel.launched_threads() <= target.gpu.threads_per_block,
            "a block has {} threads, but {} allows {}", kernel.launched_threads(), target.name,
            target.gpu.threads_per_block);
    require(!kernel.is_early || target.gpu.capability >= 90, "{} cannot launch a kernel early",
            target.name);
    require(kernel.rings.empty() || kernel.threads % warp_size == 0,
            "{} threads are no whole warps, so they cannot have a producer", kernel.threads);
    require(kernel.shared_bytes <= target.gpu.shared_bytes,
            "a block needs {} bytes of shared memory, but {} has {}", kernel.shared_bytes,
            target.name, target.gpu.shared_bytes);
    const int64_t most = kernel.most_registers();
    require(kernel.registers <= most,
            "each of {} threads needs about {} registers, but may have {}", kernel.threads,
            kernel.registers, most);
  }
  return nest;
}

}  // namespace hone
