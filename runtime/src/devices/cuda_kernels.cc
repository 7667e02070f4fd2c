#include "devices/cuda_kernels.h"

#include "hone/core/cuda_version.h"
#include "hone/core/fail.h"

namespace hone::cuda {
namespace {

/// A model whose manifest does not name its NVRTC meets an older driver only here.
void load_module(CUmodule* module, const char* code) {
  const CUresult result = driver().cuModuleLoadData.unchecked(module, code);
  if (result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    fail(
        "the driver cannot load its code (error {}), as when that comes from a newer NVRTC; the "
        "driver supports CUDA {}",
        result, cuda_version_text(driver_version()));
  }
  check_result("cuModuleLoadData", result);
}

void allow_shared_memory(CUdevice device, CUfunction function, int64_t bytes) {
  const int most = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  if (bytes > most) {
    fail("its blocks need {} bytes of shared memory, but this GPU has {}; use the target cuda",
         bytes, most);
  }
  driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              static_cast<int>(bytes));
}

}  // namespace

std::vector<void*> KernelNode::parameters() const {
  std::vector<void*> addresses;
  addresses.reserve(arguments.size());
  for (const std::string& bytes : arguments) addresses.push_back(const_cast<char*>(bytes.data()));
  return addresses;
}

KernelNode LoadedKernels::node_for(const Routine& routine, const Launch& launch) {
  KernelNode node{function_of(routine, launch.shared_bytes), static_cast<unsigned>(launch.blocks),
                  static_cast<unsigned>(routine.threads),
                  static_cast<unsigned>(launch.shared_bytes), launch.is_early};
  for (const auto& [data, bytes] : launch.arguments) {
    if (bytes > 0) node.arguments.emplace_back(static_cast<const char*>(data), bytes);
    if (bytes == 0) node.arguments.emplace_back(reinterpret_cast<const char*>(&data), sizeof data);
  }
  return node;
}

void LoadedKernels::clear() {
  const std::scoped_lock lock(mutex_);
  modules_.clear();
}

CUfunction LoadedKernels::function_of(const Routine& routine, int64_t shared_bytes) {
  const std::scoped_lock lock(mutex_);
  Module& module = modules_[routine.digest];
  if (!module.handle) {
    module.handle = context_.make(driver().cuModuleUnload,
                                  [&](CUmodule* made) { load_module(made, routine.code); });
  }
  CUfunction& known = module.functions[routine.symbol];
  if (known != nullptr) return known;
  CUfunction function = nullptr;
  context_.enter([&] {
    driver().cuModuleGetFunction(&function, module.handle.get(), routine.symbol);
    if (shared_bytes > 0) allow_shared_memory(context_.device(), function, shared_bytes);
  });
  return known = function;
}

TensorMap encode_tensor_map(const BoxSource& source) {
  constexpr int64_t row_bytes = 128;
  const auto& [address, size, rows, extents, strides, first, last, steps] = source;
  const int type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                   : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                               : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const std::vector<uint64_t> dimensions(extents.begin(), extents.end());
  std::vector<uint64_t> pitches;
  for (const int64_t stride : strides) pitches.push_back(stride * size);
  const std::array<uint32_t, 3> box{static_cast<uint32_t>(row_bytes / size),
                                    static_cast<uint32_t>(rows), 1};
  std::array<uint32_t, 4> element_steps{1, 1, 1, 1};
  std::ranges::copy(steps, element_steps.begin() + 1);

  TensorMap map{};
  const auto encode = [&](const auto& function, auto... shape_of_box) {
    function(&map, type, static_cast<uint32_t>(extents.size()), const_cast<void*>(address),
             dimensions.data(), pitches.data(), shape_of_box..., element_steps.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  if (steps.empty()) {
    encode(driver().cuTensorMapEncodeTiled, box.data());
  } else {
    // The driver counts the last corner from the image's last pixel.
    const std::vector<int> lower(first.begin(), first.end());
    const std::array upper{static_cast<int>(last[0] - (extents[1] - 1)),
                           static_cast<int>(last[1] - (extents[2] - 1))};
    encode(driver().cuTensorMapEncodeIm2col, lower.data(), upper.data(), box[0], box[1]);
  }
  return map;
}

}  // namespace hone::cuda
