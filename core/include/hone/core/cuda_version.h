#pragma once
#include <string>

namespace hone {

/// A release of CUDA as one number, the way that the driver reports it.
constexpr int cuda_version(int major, int minor) { return 1000 * major + 10 * minor; }

/// "12.4"
std::string cuda_version_text(int version);

/// Why a driver cannot load the machine code that NVRTC made, or nothing. A version of 0 is no
/// CUDA.
std::string driver_objection(int driver_version, int nvrtc_version);

}  // namespace hone
