// Hone declares what it uses of CUDA by itself. Here the same lists meet the toolkit's headers.
#include <cuda.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <type_traits>

#include "devices/cuda_api.h"
#include "hone/runtime/device.h"
#include "nvrtc_api.h"

#define EXPANDED_NAME(name) #name

// NOLINTBEGIN(bugprone-macro-parentheses)
TEST(CudaDeclarations, DriverFunctionsHaveTheHeadersSymbolsAndParameters){
#define CHECK(name, symbol, parameters)      \
  EXPECT_STREQ(EXPANDED_NAME(name), symbol); \
  EXPECT_TRUE((std::is_same_v<decltype(name), CUresult parameters>)) << symbol;
    HONE_CUDA_FUNCTIONS(CHECK)
#undef CHECK
}

TEST(CudaDeclarations, DriverTypesAndConstantsAreTheHeaders){
#define CHECK(name, type)                \
  EXPECT_EQ(sizeof(name), sizeof(type)); \
  EXPECT_EQ(std::is_pointer_v<name>, std::is_pointer_v<type>);
    HONE_CUDA_TYPES(CHECK)  // NOLINT(bugprone-sizeof-expression)
#undef CHECK
#define CHECK(name, value) EXPECT_EQ(name, value);
    HONE_CUDA_CONSTANTS(CHECK)
#undef CHECK
}

TEST(CudaDeclarations, StructsAreLaidOutAsTheHeaders) {
#define CHECK(type, theirs, ours)                    \
  EXPECT_EQ(sizeof(type), sizeof(hone::cuda::type)); \
  EXPECT_EQ(offsetof(type, theirs), offsetof(hone::cuda::type, ours))
  CHECK(CUDA_KERNEL_NODE_PARAMS, blockDimX, blockDimX);
  CHECK(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes, sharedMemBytes);
  CHECK(CUDA_KERNEL_NODE_PARAMS, kernelParams, kernelParams);
  CHECK(CUgraphEdgeData, type, type);
  CHECK(CUDA_MEMCPY3D, srcMemoryType, from.type);
  CHECK(CUDA_MEMCPY3D, srcDevice, from.device);
  CHECK(CUDA_MEMCPY3D, dstPitch, to.pitch);
  CHECK(CUDA_MEMCPY3D, Depth, Depth);
  CHECK(CUmemPoolProps, location.id, locationId);
#undef CHECK
  EXPECT_EQ(hone::cuda::CUgraphEdgeData::programmatic_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_EQ(sizeof(CUtensorMap), sizeof(hone::TensorMap));
}

TEST(CudaDeclarations, NvrtcFunctionsAreTheHeaders) {
#define CHECK(name, signature) EXPECT_TRUE((std::is_same_v<decltype(name), signature>)) << #name;
  HONE_NVRTC_FUNCTIONS(CHECK)
#undef CHECK
  EXPECT_EQ(sizeof(nvrtcResult), sizeof(hone::nvrtc::nvrtcResult));
}
// NOLINTEND(bugprone-macro-parentheses)
