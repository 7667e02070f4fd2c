#pragma once
#include <string>
#include <vector>

namespace hone {

/// The files that may be NVRTC, in the order in which to try them: those on LD_LIBRARY_PATH, in
/// CUDA_HOME, known to the loader, in /usr/local/cuda, and then in NVIDIA's pip wheels.
std::vector<std::string> places_of_nvrtc();

}  // namespace hone
