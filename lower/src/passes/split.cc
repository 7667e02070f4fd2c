#include "split.h"

#include <fmt/core.h>

#include "hone/lower/gpu_kernel.h"

namespace hone {

LoopNest split_host_and_device(const LoopNest& nest, const Target& /*target*/) {
  const std::vector<GpuKernel> kernels = gpu_kernels(nest);
  size_t next = 0;
  LoopNest result = nest;
  result.body = map_kernels(nest.body, [&](const Stmt& blocks) {
    const GpuKernel& kernel = kernels.at(next);
    Invoke launch{.routine = fmt::format("kernel{}", next++),
                  .numbers = {kernel.blocks()},
                  .definition = blocks};
    for (const KernelBuffer& buffer : kernel.buffers)
      launch.addresses.push_back({buffer.tensor, Indices(buffer.tensor.rank())});
    launch.numbers.insert(launch.numbers.end(), kernel.symbols.begin(), kernel.symbols.end());
    return launch;
  });
  return result;
}

}  // namespace hone
