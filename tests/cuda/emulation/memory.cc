// Allocations, copies and tensor maps.
#include <algorithm>
#include <cstring>
#include <map>

#include "gpu.h"
#include "hopper.h"

using namespace emulation;

struct CUmemPoolHandle_st {};

namespace {

constexpr int pinned = -1;

struct Allocation {
  size_t bytes;
  int device;
};
std::map<CUdeviceptr, Allocation> allocations;

std::byte* pointer_to(CUdeviceptr address) { return reinterpret_cast<std::byte*>(address); }

const Allocation* allocation_with(CUdeviceptr address, size_t bytes) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  return address + bytes <= start + allocation.bytes ? &allocation : nullptr;
}

CUresult allocate(CUdeviceptr* address, size_t bytes, bool is_pinned) {
  return in_context([&] {
    void* memory = nullptr;
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (posix_memalign(&memory, 256, bytes) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
    std::memset(memory, 0xff, bytes);
    allocations[reinterpret_cast<CUdeviceptr>(memory)] = {bytes,
                                                          is_pinned ? pinned : current_device()};
    return give(address, reinterpret_cast<CUdeviceptr>(memory));
  });
}

CUresult free_now(CUdeviceptr address) {
  if (allocations.erase(address) == 0) return CUDA_ERROR_INVALID_VALUE;
  std::free(pointer_to(address));
  return CUDA_SUCCESS;
}

/// Memory that is neither the device's nor pinned is refused, although a driver would take it.
CUresult copy_rows(CUstream stream, CUdeviceptr to, size_t to_pitch, CUdeviceptr from,
                   size_t from_pitch, size_t bytes, size_t rows) {
  return in_context([=] {
    const auto are_there = [=] {
      return allocation_with(to, (rows - 1) * to_pitch + bytes) != nullptr &&
             allocation_with(from, (rows - 1) * from_pitch + bytes) != nullptr;
    };
    if (bytes > std::min(to_pitch, from_pitch) || !are_there()) return CUDA_ERROR_INVALID_VALUE;
    const char* kind = allocation_with(from, 1)->device == pinned ? "upload"
                       : allocation_with(to, 1)->device == pinned ? "download"
                                                                  : "copy";
    log(kind + (" " + std::to_string(bytes * rows)));
    return enqueue(stream, [=] {
      if (!are_there()) return CUDA_ERROR_ILLEGAL_ADDRESS;
      for (size_t row = 0; row < rows; ++row)
        std::memcpy(pointer_to(to + row * to_pitch), pointer_to(from + row * from_pitch), bytes);
      return CUDA_SUCCESS;
    });
  });
}

/// What both kinds of map have in common, within the limits that cuda.h lists.
CUresult encode(CUtensorMap* encoded, TensorMap map, CUtensorMapDataType type, void* address,
                const cuuint64_t* extents, const cuuint64_t* strides,
                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle) {
  static_assert(sizeof map <= sizeof *encoded);
  map.address = static_cast<const std::byte*>(address);
  map.element_bytes = type == CU_TENSOR_MAP_DATA_TYPE_UINT8    ? 1
                      : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                                                               : 4;
  bool is_valid = reinterpret_cast<uintptr_t>(encoded) % 64 == 0 &&
                  reinterpret_cast<uintptr_t>(address) % 16 == 0 &&
                  interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                  swizzle == CU_TENSOR_MAP_SWIZZLE_128B && map.columns * map.element_bytes == 128 &&
                  0 < map.rows && map.rows <= 256;
  for (int dim = 0; dim < map.rank; ++dim) {
    map.extents.at(dim) = static_cast<int64_t>(extents[dim]);
    map.strides.at(dim) = dim == 0 ? map.element_bytes : static_cast<int64_t>(strides[dim - 1]);
    is_valid = is_valid && 0 < extents[dim] && extents[dim] <= uint64_t{1} << 32 &&
               (dim == 0 || (strides[dim - 1] % 16 == 0 && strides[dim - 1] < uint64_t{1} << 40));
  }
  std::memcpy(encoded, &map, sizeof map);
  return in_context([&] { return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}

}  // namespace

bool emulation::is_reachable(CUdeviceptr address, size_t bytes) {
  const Allocation* allocation = allocation_with(address, bytes);
  return allocation != nullptr &&
         (allocation->device == current_device() || allocation->device == pinned);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) { return allocate(address, bytes, false); }
CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&] { return free_now(address); });
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return allocate(reinterpret_cast<CUdeviceptr*>(memory), bytes, true);
}
CUresult cuMemFreeHost(void* memory) { return cuMemFree(reinterpret_cast<CUdeviceptr>(memory)); }

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return in_context([&] {
    const bool is_own = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                        properties->location.id == current_device();
    return is_own ? give(pool, new CUmemPoolHandle_st) : CUDA_ERROR_INVALID_VALUE;
  });
}
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return destroy(pool); }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool, CUstream) {
  return allocate(address, bytes, false);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return enqueue(stream, [=] { return free_now(address); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_rows(stream, to, bytes, from, bytes, bytes, 1);
}
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* copy, CUstream stream) {
  if (copy->Depth != 1 || std::min(copy->srcHeight, copy->dstHeight) < copy->Height)
    return CUDA_ERROR_INVALID_VALUE;
  if (copy->srcMemoryType != CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType != CU_MEMORYTYPE_UNIFIED)
    return CUDA_ERROR_INVALID_VALUE;
  return copy_rows(stream, copy->dstDevice, copy->dstPitch, copy->srcDevice, copy->srcPitch,
                   copy->WidthInBytes, copy->Height);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return enqueue(stream, [=] {
    if (allocation_with(to, bytes) == nullptr) return CUDA_ERROR_ILLEGAL_ADDRESS;
    std::memset(pointer_to(to), value, bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  if (rank != 3 || box[2] != 1 || steps[0] * steps[1] * steps[2] != 1)
    return CUDA_ERROR_NOT_SUPPORTED;
  return encode(map,
                {.rank = 3, .columns = static_cast<int>(box[0]), .rows = static_cast<int>(box[1])},
                type, address, extents, strides, interleave, swizzle);
}

// As CuTe passes them, the corners list the width first.
CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                 void* address, const cuuint64_t* extents,
                                 const cuuint64_t* strides, const int* lower, const int* upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  if (rank != 4 || steps[0] * steps[3] != 1) return CUDA_ERROR_NOT_SUPPORTED;
  for (int dim = 0; dim < 2; ++dim) {
    if (std::min(lower[dim], upper[dim]) < -128 || std::max(lower[dim], upper[dim]) > 127 ||
        steps[dim + 1] > 8 || static_cast<int64_t>(extents[dim + 1]) + upper[dim] <= lower[dim])
      return CUDA_ERROR_INVALID_VALUE;
  }
  return encode(map,
                {.rank = 4,
                 .columns = static_cast<int>(channels),
                 .rows = static_cast<int>(pixels),
                 .has_pixels = true,
                 .lower = {lower[0], lower[1]},
                 .upper = {upper[0], upper[1]},
                 .steps = {static_cast<int>(steps[1]), static_cast<int>(steps[2])}},
                type, address, extents, strides, interleave, swizzle);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
