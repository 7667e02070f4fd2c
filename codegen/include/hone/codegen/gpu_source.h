#pragma once
#include <string>
#include <vector>

#include "hone/lower/gpu_kernel.h"
#include "hone/target.h"

namespace hone {

/// The kernels as CUDA C++ or OpenCL C, whichever `target` takes. It includes no header.
[[nodiscard]] std::string gpu_source(const std::vector<GpuKernel>& kernels, const Target& target);

/// A report is what the assembler says of each kernel's registers and spills.
enum class CudaForm : uint8_t { Cubin, Ptx, Report };

/// Compiles with NVRTC, which is loaded when it is first needed, and needs no GPU or driver.
/// Throws `Error` if it is missing or fails.
[[nodiscard]] std::string compile_cuda(const std::string& source, const Target& target,
                                       CudaForm form = CudaForm::Cubin);
/// As `cuda_version` gives it. Throws `Error` if NVRTC is missing.
[[nodiscard]] int nvrtc_version();

}  // namespace hone
