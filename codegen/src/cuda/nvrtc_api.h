#pragma once
// The part of NVRTC that Hone uses, declared here so that building needs no CUDA Toolkit.
// A test compares it with nvrtc.h.
#include <cstddef>

#define HONE_NVRTC_FUNCTIONS(X)                                                   \
  X(nvrtcVersion, nvrtcResult(int*, int*))                                        \
  X(nvrtcGetErrorString, const char*(nvrtcResult))                                \
  X(nvrtcCreateProgram, nvrtcResult(nvrtcProgram*, const char*, const char*, int, \
                                    const char* const*, const char* const*))      \
  X(nvrtcDestroyProgram, nvrtcResult(nvrtcProgram*))                              \
  X(nvrtcCompileProgram, nvrtcResult(nvrtcProgram, int, const char* const*))      \
  X(nvrtcGetProgramLogSize, nvrtcResult(nvrtcProgram, size_t*))                   \
  X(nvrtcGetProgramLog, nvrtcResult(nvrtcProgram, char*))                         \
  X(nvrtcGetCUBINSize, nvrtcResult(nvrtcProgram, size_t*))                        \
  X(nvrtcGetCUBIN, nvrtcResult(nvrtcProgram, char*))                              \
  X(nvrtcGetPTXSize, nvrtcResult(nvrtcProgram, size_t*))                          \
  X(nvrtcGetPTX, nvrtcResult(nvrtcProgram, char*))

namespace hone::nvrtc {

using nvrtcResult = int;
using nvrtcProgram = void*;

}  // namespace hone::nvrtc
