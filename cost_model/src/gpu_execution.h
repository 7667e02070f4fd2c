#pragma once
#include <vector>

#include "bindings.h"
#include "hone/cost_model/features.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {

/// The features of GPU kernels that run one after the other.
Features count_on_gpu(const std::vector<GpuKernel>& kernels, const Bindings& sizes,
                      const Target& target);

}  // namespace hone
