#pragma once
// What the parts of the driver's stand-in share. It has two GPUs, and the prototypes of cuda.h.
// Work runs as late as it may: when something waits for it.
//
// - EMULATED_NAME is the GPUs' name, EMULATED_CAPABILITY is 90 if not set, and EMULATED_DRIVER
// 13000.
// - EMULATED_FAULT names a file. If it exists, the fourth module to be loaded removes it and meets
// an
//   illegal address, which sticks. With EMULATED_HANG, the GPU never answers again instead.
// - EMULATED_LOG names a file that takes a line for each copy, and for each use of a graph.
#include <cuda.h>

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

namespace emulation {

using Work = std::function<CUresult()>;

struct Queue {
  std::deque<Work> waiting;
  uint64_t done = 0;

  /// Runs what waits, until that much has been done in all.
  CUresult run_until(uint64_t count);
};

const char* setting(const char* variable, const char* usual);
void log(const std::string& line);

/// Runs `work` in the thread's context, while no other thread is in the driver.
CUresult in_context(const Work& work);
int current_device();
/// The error then sticks.
CUresult fault(CUresult error);

CUresult enqueue(CUstream stream, Work work);
CUresult finish_everything();

/// Whether the current device can reach those bytes, in its own memory or in pinned memory.
bool is_reachable(CUdeviceptr address, size_t bytes);

template <class Value>
CUresult give(Value* to, std::type_identity_t<Value> value) {
  *to = std::move(value);
  return CUDA_SUCCESS;
}

template <class Handle>
CUresult destroy(Handle handle) {
  delete handle;
  return CUDA_SUCCESS;
}

}  // namespace emulation
