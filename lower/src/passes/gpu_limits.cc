#include "gpu_limits.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {

LoopNest check_limits(const LoopNest& nest, const Target& target) {
  for (const GpuKernel& kernel : gpu_kernels(nest)) {
    require(kernel.threads <= target.gpu.threads_per_block,
            "a block has {} threads, but {} allows {}", kernel.threads, target.name,
            target.gpu.threads_per_block);
    require(kernel.shared_bytes() <= target.gpu.shared_bytes,
            "a block needs {} bytes of shared memory, but {} has {}", kernel.shared_bytes(),
            target.name, target.gpu.shared_bytes);
    const int64_t most = std::min(registers_per_thread, registers_per_block / kernel.threads);
    require(kernel.registers() <= most,
            "each of {} threads needs about {} registers, but may have {}", kernel.threads,
            kernel.registers(), most);
  }
  return nest;
}

}  // namespace hone
