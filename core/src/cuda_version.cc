#include "hone/core/cuda_version.h"

#include <fmt/core.h>

namespace hone {

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string driver_objection(int driver_version, int nvrtc_version) {
  // A driver loads the machine code of every minor release of its own major one.
  if (nvrtc_version / 1000 <= driver_version / 1000) return "";
  return fmt::format(
      "the driver supports only CUDA {}, and the code comes from NVRTC {}; update the driver, or "
      "compile with CUDA_HOME set to an NVRTC {}",
      cuda_version_text(driver_version), cuda_version_text(nvrtc_version), driver_version / 1000);
}

}  // namespace hone
