// Devices, contexts, streams and events.
#include <chrono>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "gpu.h"

using namespace emulation;

struct CUctx_st {
  int device;
};
struct CUevent_st {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;
  std::shared_ptr<std::chrono::steady_clock::time_point> time =
      std::make_shared<std::chrono::steady_clock::time_point>();
};

namespace {

std::array<CUctx_st, 2> contexts{{{0}, {1}}};
thread_local std::vector<CUcontext> entered;
std::recursive_mutex busy;
/// It lasts until nobody holds a context.
CUresult sticky = CUDA_SUCCESS;
int holders = 0;
/// By handle. The default stream's are 0 and 1.
std::map<uintptr_t, std::shared_ptr<Queue>> streams{{1, std::make_shared<Queue>()}};
uintptr_t last_stream = 2;

CUresult on_stream(CUstream stream,
                   const std::function<CUresult(const std::shared_ptr<Queue>&)>& work) {
  return in_context([&] {
    const auto found = streams.find(std::max<uintptr_t>(1, reinterpret_cast<uintptr_t>(stream)));
    return found == streams.end() ? CUDA_ERROR_INVALID_HANDLE : work(found->second);
  });
}

CUresult finish(const std::shared_ptr<Queue>& queue) {
  return queue->run_until(queue->done + queue->waiting.size());
}

}  // namespace

namespace emulation {

CUresult Queue::run_until(uint64_t count) {
  while (done < count && sticky == CUDA_SUCCESS) {
    const Work next = std::move(waiting.front());
    waiting.pop_front();
    ++done;
    if (const CUresult result = next()) fault(result);
  }
  return sticky;
}

const char* setting(const char* variable, const char* usual) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : usual;
}

void log(const std::string& line) {
  if (const char* file = std::getenv("EMULATED_LOG"))
    std::ofstream(file, std::ios::app) << line << "\n";
}

CUresult in_context(const Work& work) {
  const std::scoped_lock lock(busy);
  if (sticky != CUDA_SUCCESS) return sticky;
  return entered.empty() ? CUDA_ERROR_INVALID_CONTEXT : work();
}

int current_device() { return entered.back()->device; }
CUresult fault(CUresult error) { return sticky = error; }

CUresult enqueue(CUstream stream, Work work) {
  return on_stream(stream, [&](const std::shared_ptr<Queue>& queue) {
    queue->waiting.push_back(std::move(work));
    return CUDA_SUCCESS;
  });
}

CUresult finish_everything() {
  for (const auto& [handle, queue] : streams) finish(queue);
  return sticky;
}

}  // namespace emulation

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) {
  return give(version, std::stoi(setting("EMULATED_DRIVER", "13000")));
}
CUresult cuGetErrorString(CUresult error, const char** text) {
  return give(text, error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal address" : "a misuse");
}
CUresult cuDeviceGetCount(int* count) { return give(count, contexts.size()); }
CUresult cuDeviceGet(CUdevice* device, int index) { return give(device, index); }
CUresult cuDeviceGetName(char* name, int room, CUdevice) {
  std::strncpy(name, setting("EMULATED_NAME", "emulated GPU"), room);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const int capability = std::stoi(setting("EMULATED_CAPABILITY", "90"));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return give(value, 1 << 16);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return give(value, capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return give(value, capability % 10);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return give(value, (capability == 90 ? 227 : capability == 80 ? 163 : 99) << 10);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::scoped_lock lock(busy);
  ++holders;
  return give(context, &contexts.at(device));
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  const std::scoped_lock lock(busy);
  if (--holders > 0) return CUDA_SUCCESS;
  streams = {{1, std::make_shared<Queue>()}};
  return sticky = CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext context) {
  entered.push_back(context);
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = entered.back();
  entered.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context([&] {
    streams[++last_stream] = std::make_shared<Queue>();
    return give(stream, reinterpret_cast<CUstream>(last_stream));
  });
}
CUresult cuStreamDestroy(CUstream stream) {
  return on_stream(stream, [&](const std::shared_ptr<Queue>& queue) {
    const CUresult result = finish(queue);
    streams.erase(reinterpret_cast<uintptr_t>(stream));
    return result;
  });
}
CUresult cuStreamSynchronize(CUstream stream) { return on_stream(stream, finish); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return in_context([&] {
    return enqueue(stream, [queue = event->queue, count = event->count] {
      return queue ? queue->run_until(count) : CUDA_SUCCESS;
    });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context([&] { return give(event, new CUevent_st); });
}
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return on_stream(stream, [&](const std::shared_ptr<Queue>& queue) {
    queue->waiting.emplace_back(
        [time = event->time] { return give(time.get(), std::chrono::steady_clock::now()); });
    event->queue = queue;
    return give(&event->count, queue->done + queue->waiting.size());
  });
}
CUresult cuEventSynchronize(CUevent event) {
  return in_context(
      [&] { return event->queue ? event->queue->run_until(event->count) : CUDA_SUCCESS; });
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (end->queue->done < end->count) return CUDA_ERROR_NOT_READY;
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
