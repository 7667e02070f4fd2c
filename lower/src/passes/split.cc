#include "split.h"

#include <fmt/core.h>

#include "hone/lower/gpu_kernel.h"

namespace hone {

LoopNest split_host_and_device(const LoopNest& nest, const Target& target) {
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
    for (const auto& [tensor, rows, numbers, has_pixels] : kernel.maps) {
      launch.addresses.push_back({tensor, Indices(tensor.rank())});
      launch.numbers.insert(launch.numbers.end(), {size_of(tensor.type()), rows});
      launch.numbers.insert(launch.numbers.end(), numbers.begin(), numbers.end());
    }
    launch.numbers.insert(launch.numbers.end(), kernel.symbols.begin(), kernel.symbols.end());
    if (target.device == DeviceKind::Cuda) launch.numbers.emplace_back(kernel.shared_bytes);
    return launch;
  });
  return result;
}

}  // namespace hone
