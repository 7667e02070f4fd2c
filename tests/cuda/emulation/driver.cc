// The driver's stand-in, for one sm_90 GPU, with the prototypes of cuda.h. Work runs as soon as it
// is queued, or when its graph is launched.
//
// EMULATED_FAULT names a file. If it exists, the fourth module to be loaded removes it and meets an
// illegal address, which sticks. EMULATED_LOG names a file that takes a line for each graph launch.
// EMULATED_NAME is the GPU's name, and EMULATED_DRIVER the driver's version, such as 12040.
#include <cuda.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "block.h"
#include "hone/runtime/shared_library.h"

using Work = std::function<CUresult()>;

struct CUctx_st {};
struct CUgraph_st {
  std::vector<Work> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph capture = nullptr;
};
struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};
struct CUmod_st : hone::SharedLibrary {
  using SharedLibrary::SharedLibrary;
};

namespace {

CUctx_st primary;
thread_local int entered = 0;
CUresult sticky = CUDA_SUCCESS;
int captures = 0;
int modules = 0;
std::map<CUdeviceptr, size_t> allocations;

const char* setting(const char* variable, const char* usual) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : usual;
}

int driver_version() { return std::stoi(setting("EMULATED_DRIVER", "13000")); }

CUresult in_context(const Work& work) {
  if (sticky != CUDA_SUCCESS) return sticky;
  return entered > 0 ? work() : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult outside_capture(const Work& work) {
  return captures > 0 ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : in_context(work);
}

CUresult queue(CUstream stream, const Work& work) {
  return in_context([&] {
    if (stream->capture == nullptr) return work();
    stream->capture->nodes.push_back(work);
    return CUDA_SUCCESS;
  });
}

bool is_allocated(CUdeviceptr address, size_t bytes) {
  const auto after = allocations.upper_bound(address);
  return after != allocations.begin() &&
         address + bytes <= std::prev(after)->first + std::prev(after)->second;
}

void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult on_memory(CUstream stream, CUdeviceptr address, size_t bytes,
                   const std::function<void()>& work) {
  return queue(stream, [=] {
    if (!is_allocated(address, bytes)) return CUDA_ERROR_INVALID_VALUE;
    work();
    return CUDA_SUCCESS;
  });
}

template <class Value>
CUresult give(Value* to, std::type_identity_t<Value> value) {
  *to = value;
  return CUDA_SUCCESS;
}

template <class Handle>
CUresult destroy(Handle handle) {
  delete handle;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, driver_version()); }
CUresult cuGetErrorString(CUresult error, const char** text) {
  return give(text, error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal address" : "a misuse");
}
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int index) { return give(device, index); }
CUresult cuDeviceGetName(char* name, int room, CUdevice) {
  std::strncpy(name, setting("EMULATED_NAME", "emulated GPU"), room);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) return give(value, 1 << 16);
  return give(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return give(context, &primary); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) {
  return context == &primary ? give(&entered, entered + 1) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  --entered;
  return give(context, &primary);
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context([&] { return give(stream, new CUstream_st); });
}
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuStreamSynchronize(CUstream) {
  return outside_capture([] { return CUDA_SUCCESS; });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return outside_capture([&] {
    void* memory = nullptr;
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (posix_memalign(&memory, 256, bytes) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
    std::memset(memory, 0xff, bytes);
    allocations[reinterpret_cast<CUdeviceptr>(memory)] = bytes;
    return give(address, reinterpret_cast<CUdeviceptr>(memory));
  });
}
CUresult cuMemFree(CUdeviceptr address) {
  if (allocations.erase(address) == 0) return CUDA_ERROR_INVALID_VALUE;
  std::free(pointer_to(address));
  return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return on_memory(stream, to, bytes, [=] { std::memcpy(pointer_to(to), from, bytes); });
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return on_memory(stream, to, bytes,
                   [=] { std::memcpy(pointer_to(to), pointer_to(from), bytes); });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return on_memory(stream, from, bytes, [=] { std::memcpy(to, pointer_to(from), bytes); });
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return on_memory(stream, to, bytes, [=] { std::memset(pointer_to(to), value, bytes); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (driver_version() < 13000) return CUDA_ERROR_INVALID_IMAGE;
  const char* fault = std::getenv("EMULATED_FAULT");
  if (++modules == 4 && fault != nullptr && std::filesystem::remove(fault))
    sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  const auto* size = static_cast<const size_t*>(image);
  return outside_capture(
      [&] { return give(module, new CUmod_st({reinterpret_cast<const char*>(size + 1), *size})); });
}
CUresult cuModuleUnload(CUmodule module) { return destroy(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  void* entry = module->find(std::string(name) + "_entry");
  return entry == nullptr ? CUDA_ERROR_NOT_FOUND : give(function, static_cast<CUfunction>(entry));
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** parameters, void**) {
  const auto& kernel = *reinterpret_cast<const emulation::Entry*>(function);
  if (blocks == 0 || grid_y * grid_z * block_y * block_z != 1 ||
      static_cast<int>(threads) > kernel.most_threads)
    return CUDA_ERROR_INVALID_VALUE;
  // As on a GPU, the values are taken now.
  std::vector<CUdeviceptr> values;
  for (size_t i = 0; kernel.sizes[i] != 0; ++i)
    std::memcpy(&values.emplace_back(), parameters[i], std::abs(kernel.sizes[i]));
  return queue(stream, [=, &kernel]() mutable {
    std::vector<void*> addresses;
    for (size_t i = 0; i < values.size(); ++i) {
      if (kernel.sizes[i] < 0 && !is_allocated(values[i], 1))
        return sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
      addresses.push_back(&values[i]);
    }
    try {
      emulation::run_grid(kernel, static_cast<int>(blocks), static_cast<int>(threads),
                          addresses.data());
    } catch (const std::exception& error) {
      fmt::print(stderr, "emulated GPU: {}\n", error.what());
      sticky = CUDA_ERROR_LAUNCH_FAILED;
    }
    return sticky;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context([&] { return give(event, new CUevent_st); });
}
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream) {
  return outside_capture([&] { return give(&event->time, std::chrono::steady_clock::now()); });
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(end->time - start->time).count());
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return outside_capture([&] {
    ++captures;
    return give(&stream->capture, new CUgraph_st);
  });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  --captures;
  return give(graph, std::exchange(stream->capture, nullptr));
}
CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  return in_context([&] { return give(ready, new CUgraphExec_st{*graph}); });
}
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  if (const char* log = std::getenv("EMULATED_LOG"))
    std::ofstream(log, std::ios::app) << "graph of " << ready->nodes.size() << "\n";
  for (const Work& node : ready->nodes) {
    if (const CUresult result = queue(stream, node)) return result;
  }
  return CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return destroy(ready); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
