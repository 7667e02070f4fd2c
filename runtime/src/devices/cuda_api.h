#pragma once
// The part of CUDA's driver that Hone uses, declared here so that building needs no CUDA Toolkit.
// A test compares it with cuda.h.
#include <array>
#include <cstddef>
#include <cstdint>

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
  X(cuStreamWaitEvent, "cuStreamWaitEvent", (CUstream, CUevent, unsigned)) \
  X(cuMemAlloc, "cuMemAlloc_v2", (CUdeviceptr*, size_t)) \
  X(cuMemFree, "cuMemFree_v2", (CUdeviceptr)) \
  X(cuMemHostAlloc, "cuMemHostAlloc", (void**, size_t, unsigned)) \
  X(cuMemFreeHost, "cuMemFreeHost", (void*)) \
  X(cuMemPoolCreate, "cuMemPoolCreate", (CUmemoryPool*, const CUmemPoolProps*)) \
  X(cuMemPoolDestroy, "cuMemPoolDestroy", (CUmemoryPool)) \
  X(cuMemPoolSetAttribute, "cuMemPoolSetAttribute", (CUmemoryPool, CUmemPool_attribute, void*)) \
  X(cuMemAllocFromPoolAsync, "cuMemAllocFromPoolAsync", (CUdeviceptr*, size_t, CUmemoryPool, \
                                                         CUstream)) \
  X(cuMemFreeAsync, "cuMemFreeAsync", (CUdeviceptr, CUstream)) \
  X(cuMemcpyAsync, "cuMemcpyAsync", (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
  X(cuMemcpy3DAsync, "cuMemcpy3DAsync_v2", (const CUDA_MEMCPY3D*, CUstream)) \
  X(cuMemsetD8Async, "cuMemsetD8Async", (CUdeviceptr, unsigned char, size_t, CUstream)) \
  X(cuModuleLoadData, "cuModuleLoadData", (CUmodule*, const void*)) \
  X(cuModuleUnload, "cuModuleUnload", (CUmodule)) \
  X(cuModuleGetFunction, "cuModuleGetFunction", (CUfunction*, CUmodule, const char*)) \
  X(cuFuncSetAttribute, "cuFuncSetAttribute", (CUfunction, CUfunction_attribute, int)) \
  X(cuTensorMapEncodeTiled, "cuTensorMapEncodeTiled", (CUtensorMap*, CUtensorMapDataType, \
      uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*, const uint32_t*, \
      CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)) \
  X(cuTensorMapEncodeIm2col, "cuTensorMapEncodeIm2col", (CUtensorMap*, CUtensorMapDataType, \
      uint32_t, void*, const uint64_t*, const uint64_t*, const int*, const int*, uint32_t, \
      uint32_t, const uint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle, \
      CUtensorMapL2promotion, CUtensorMapFloatOOBfill)) \
  X(cuLaunchKernel, "cuLaunchKernel", (CUfunction, unsigned, unsigned, unsigned, unsigned, \
                                       unsigned, unsigned, unsigned, CUstream, void**, void**)) \
  X(cuEventCreate, "cuEventCreate", (CUevent*, unsigned)) \
  X(cuEventDestroy, "cuEventDestroy_v2", (CUevent)) \
  X(cuEventRecord, "cuEventRecord", (CUevent, CUstream)) \
  X(cuEventSynchronize, "cuEventSynchronize", (CUevent)) \
  X(cuEventElapsedTime, "cuEventElapsedTime_v2", (float*, CUevent, CUevent)) \
  X(cuGraphCreate, "cuGraphCreate", (CUgraph*, unsigned)) \
  X(cuGraphAddKernelNode, "cuGraphAddKernelNode_v2", (CUgraphNode*, CUgraph, const CUgraphNode*, \
                                                      size_t, const CUDA_KERNEL_NODE_PARAMS*)) \
  X(cuGraphAddDependencies, "cuGraphAddDependencies_v2", (CUgraph, const CUgraphNode*, \
      const CUgraphNode*, const CUgraphEdgeData*, size_t)) \
  X(cuGraphExecKernelNodeSetParams, "cuGraphExecKernelNodeSetParams_v2", (CUgraphExec, \
      CUgraphNode, const CUDA_KERNEL_NODE_PARAMS*)) \
  X(cuGraphInstantiate, "cuGraphInstantiateWithFlags", (CUgraphExec*, CUgraph, unsigned long long)) \
  X(cuGraphLaunch, "cuGraphLaunch", (CUgraphExec, CUstream)) \
  X(cuGraphDestroy, "cuGraphDestroy", (CUgraph)) \
  X(cuGraphExecDestroy, "cuGraphExecDestroy", (CUgraphExec))

#define HONE_CUDA_CONSTANTS(X) \
  X(CUDA_SUCCESS, 0) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CUDA_ERROR_INVALID_IMAGE, 200) \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209) \
  X(CU_EVENT_DISABLE_TIMING, 2) \
  X(CU_MEMORYTYPE_UNIFIED, 4) \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
  X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1) \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0) \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1) \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2) \
  X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0) \
  X(CU_TENSOR_MAP_SWIZZLE_128B, 3) \
  X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2) \
  X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define HONE_CUDA_TYPES(X) \
  X(CUresult, int) X(CUdevice, int) X(CUdevice_attribute, int) X(CUfunction_attribute, int) \
  X(CUmemPool_attribute, int) X(CUtensorMapDataType, int) X(CUtensorMapInterleave, int) \
  X(CUtensorMapSwizzle, int) X(CUtensorMapL2promotion, int) X(CUtensorMapFloatOOBfill, int) \
  X(CUdeviceptr, unsigned long long) X(CUcontext, void*) X(CUstream, void*) X(CUmodule, void*) \
  X(CUfunction, void*) X(CUevent, void*) X(CUgraph, void*) X(CUgraphExec, void*) \
  X(CUgraphNode, void*) X(CUmemoryPool, void*)
// clang-format on

// NOLINTBEGIN(readability-identifier-naming): the names are the header's.
namespace hone::cuda {

struct CUDA_KERNEL_NODE_PARAMS {
  void* func;
  unsigned gridDimX, gridDimY = 1, gridDimZ = 1;
  unsigned blockDimX, blockDimY = 1, blockDimZ = 1;
  unsigned sharedMemBytes;
  void** kernelParams;
  std::array<void*, 3> unused;
};

struct CUgraphEdgeData {
  /// The port at which a kernel lets the next one start.
  static constexpr unsigned char programmatic_port = 1;
  unsigned char from_port, to_port, type;
  std::array<unsigned char, 5> reserved;
};

struct CUDA_MEMCPY3D {
  struct Side {
    size_t x, y, z, level;
    int type;
    const void* host;
    unsigned long long device;
    void *array, *reserved;
    size_t pitch, height;
  };
  Side from, to;
  size_t WidthInBytes, Height, Depth;
};

struct CUmemPoolProps {
  int allocType, handleTypes, locationType, locationId;
  std::array<unsigned char, 72> unused;
};

}  // namespace hone::cuda
// NOLINTEND(readability-identifier-naming)
