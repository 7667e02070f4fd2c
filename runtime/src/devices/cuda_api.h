#pragma once
// The part of CUDA's driver that Hone uses, declared here so that building needs no CUDA Toolkit.
// A test compares it with cuda.h.
#include <cstddef>

// The name in the manual, the symbol that cuda.h maps it to, and its parameters.
// clang-format off
#define HONE_CUDA_FUNCTIONS(X) \
  X(cuInit, "cuInit", (unsigned)) \
  X(cuDriverGetVersion, "cuDriverGetVersion", (int*)) \
  X(cuGetErrorString, "cuGetErrorString", (CUresult, const char**)) \
  X(cuDeviceGetCount, "cuDeviceGetCount", (int*)) \
  X(cuDeviceGet, "cuDeviceGet", (CUdevice*, int)) \
  X(cuDeviceGetName, "cuDeviceGetName", (char*, int, CUdevice)) \
  X(cuDeviceGetAttribute, "cuDeviceGetAttribute", (int*, CUdevice_attribute, CUdevice)) \
  X(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", (CUcontext*, CUdevice)) \
  X(cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease_v2", (CUdevice)) \
  X(cuCtxPushCurrent, "cuCtxPushCurrent_v2", (CUcontext)) \
  X(cuCtxPopCurrent, "cuCtxPopCurrent_v2", (CUcontext*)) \
  X(cuStreamCreate, "cuStreamCreate", (CUstream*, unsigned)) \
  X(cuStreamDestroy, "cuStreamDestroy_v2", (CUstream)) \
  X(cuStreamSynchronize, "cuStreamSynchronize", (CUstream)) \
  X(cuMemAlloc, "cuMemAlloc_v2", (CUdeviceptr*, size_t)) \
  X(cuMemFree, "cuMemFree_v2", (CUdeviceptr)) \
  X(cuMemcpyHtoDAsync, "cuMemcpyHtoDAsync_v2", (CUdeviceptr, const void*, size_t, CUstream)) \
  X(cuMemcpyDtoDAsync, "cuMemcpyDtoDAsync_v2", (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
  X(cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2", (void*, CUdeviceptr, size_t, CUstream)) \
  X(cuMemsetD8Async, "cuMemsetD8Async", (CUdeviceptr, unsigned char, size_t, CUstream)) \
  X(cuModuleLoadData, "cuModuleLoadData", (CUmodule*, const void*)) \
  X(cuModuleUnload, "cuModuleUnload", (CUmodule)) \
  X(cuModuleGetFunction, "cuModuleGetFunction", (CUfunction*, CUmodule, const char*)) \
  X(cuLaunchKernel, "cuLaunchKernel", (CUfunction, unsigned, unsigned, unsigned, unsigned, \
                                       unsigned, unsigned, unsigned, CUstream, void**, void**)) \
  X(cuEventCreate, "cuEventCreate", (CUevent*, unsigned)) \
  X(cuEventDestroy, "cuEventDestroy_v2", (CUevent)) \
  X(cuEventRecord, "cuEventRecord", (CUevent, CUstream)) \
  X(cuEventElapsedTime, "cuEventElapsedTime_v2", (float*, CUevent, CUevent)) \
  X(cuStreamBeginCapture, "cuStreamBeginCapture_v2", (CUstream, CUstreamCaptureMode)) \
  X(cuStreamEndCapture, "cuStreamEndCapture", (CUstream, CUgraph*)) \
  X(cuGraphInstantiate, "cuGraphInstantiateWithFlags", (CUgraphExec*, CUgraph, unsigned long long)) \
  X(cuGraphLaunch, "cuGraphLaunch", (CUgraphExec, CUstream)) \
  X(cuGraphDestroy, "cuGraphDestroy", (CUgraph)) \
  X(cuGraphExecDestroy, "cuGraphExecDestroy", (CUgraphExec))

#define HONE_CUDA_CONSTANTS(X) \
  X(CUDA_SUCCESS, 0) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CUDA_ERROR_INVALID_IMAGE, 200) \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209) \
  X(CU_STREAM_NON_BLOCKING, 1) \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
  X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define HONE_CUDA_TYPES(X) \
  X(CUresult, int) X(CUdevice, int) X(CUdevice_attribute, int) X(CUstreamCaptureMode, int) \
  X(CUdeviceptr, unsigned long long) X(CUcontext, void*) X(CUstream, void*) X(CUmodule, void*) \
  X(CUfunction, void*) X(CUevent, void*) X(CUgraph, void*) X(CUgraphExec, void*)
// clang-format on
