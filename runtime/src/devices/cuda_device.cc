#include <array>
#include <map>
#include <new>
#include <vector>

#include "devices/cuda_api.h"
#include "devices/devices.h"
#include "hone/core/cuda_version.h"
#include "hone/core/fail.h"
#include "hone/core/system_library.h"

namespace hone {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HONE_DECLARE(name, type) using name = type;
HONE_CUDA_TYPES(HONE_DECLARE)
#undef HONE_DECLARE
#define HONE_DECLARE(name, value) constexpr int name = value;
HONE_CUDA_CONSTANTS(HONE_DECLARE)
#undef HONE_DECLARE

/// A function of the driver's. Calling it checks its result.
template <class Signature>
struct DriverFunction {
  const char* name;
  Signature* unchecked = nullptr;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    check(unchecked(arguments...));
  }
  void check(CUresult result) const;
};

struct Driver {
  Driver() {
    const SystemLibrary library({"libcuda.so.1"}, "this machine has no CUDA driver");
    // Drivers before CUDA 12.8 have only the first version of this one.
    const auto available = [&](const char* symbol) {
      const bool is_recent = std::string_view(symbol) == "cuEventElapsedTime_v2";
      return is_recent && library.find(symbol) == nullptr ? "cuEventElapsedTime" : symbol;
    };
#define HONE_BIND(name, symbol, parameters) library.bind(name.unchecked, available(symbol));
    HONE_CUDA_FUNCTIONS(HONE_BIND)
#undef HONE_BIND
  }

#define HONE_DECLARE(name, symbol, parameters) DriverFunction<CUresult parameters> name{#name};
  HONE_CUDA_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

template <class Signature>
void DriverFunction<Signature>::check(CUresult result) const {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  const char* reason = nullptr;
  driver().cuGetErrorString.unchecked(result, &reason);
  fail("CUDA's {} failed: {} (error {})", name, reason != nullptr ? reason : "unknown", result);
}

CUdevice find_device(int index) {
  driver().cuInit(0);
  int count = 0;
  driver().cuDeviceGetCount(&count);
  if (index >= count) fail("there is no device cuda:{}; this machine has {}", index, count);
  CUdevice device = 0;
  driver().cuDeviceGet(&device, index);
  return device;
}

int driver_version() {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  return version;
}

/// A model whose manifest does not name its NVRTC meets an older driver only here.
void load_module(CUmodule* module, const char* code) {
  const CUresult result = driver().cuModuleLoadData.unchecked(module, code);
  if (result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    fail(
        "the driver cannot load its code (error {}), as when that comes from a newer NVRTC; the "
        "driver supports CUDA {}",
        result, cuda_version_text(driver_version()));
  }
  driver().cuModuleLoadData.check(result);
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

/// The context that libraries on CUDA's runtime use too.
class PrimaryContext {
 public:
  explicit PrimaryContext(CUdevice device) : device_(device) {
    driver().cuDevicePrimaryCtxRetain(&handle_, device);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() { driver().cuDevicePrimaryCtxRelease.unchecked(device_); }

  /// Runs `work` in this context, and leaves the thread in the one that it had.
  void enter(const std::function<void()>& work) const {
    driver().cuCtxPushCurrent(handle_);
    const auto pop = [](CUcontext entered) { driver().cuCtxPopCurrent.unchecked(&entered); };
    const std::unique_ptr<void, decltype(pop)> entered(handle_, pop);
    work();
  }

  /// For destructors. After a sticky error every call fails, and the handle goes with the process.
  template <class Handle>
  void destroy(const DriverFunction<CUresult(Handle)>& function, Handle handle) const noexcept {
    if (driver().cuCtxPushCurrent.unchecked(handle_) != CUDA_SUCCESS) return;
    function.unchecked(handle);
    CUcontext entered = nullptr;
    driver().cuCtxPopCurrent.unchecked(&entered);
  }

 private:
  CUdevice device_;
  CUcontext handle_ = nullptr;
};

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(CUdevice device) : device_(device), context_(device) {
    stream_ = make(cu_.cuStreamDestroy,
                   [&](CUstream* made) { cu_.cuStreamCreate(made, CU_STREAM_NON_BLOCKING); });
    for (Owned& event : events_)
      event = make(cu_.cuEventDestroy, [&](CUevent* made) { cu_.cuEventCreate(made, 0); });
  }

  std::byte* allocate(int64_t bytes) override {
    CUdeviceptr address = 0;
    context_.enter([&] { cu_.cuMemAlloc(&address, bytes); });
    return reinterpret_cast<std::byte*>(address);
  }

  void release(std::byte* memory) noexcept override {
    // Queued kernels may still be using it.
    context_.destroy(cu_.cuStreamSynchronize, stream());
    context_.destroy(cu_.cuMemFree, address_of(memory));
  }

  void upload(std::byte* to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    context_.enter(
        [&] { cu_.cuMemcpyHtoDAsync(address_of(to), from.data(), from.size(), stream()); });
  }

  void download(std::span<std::byte> to, const std::byte* from) override {
    if (!to.empty())
      context_.enter(
          [&] { cu_.cuMemcpyDtoHAsync(to.data(), address_of(from), to.size(), stream()); });
    finish();
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    if (bytes == 0) return;
    context_.enter(
        [&] { cu_.cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream()); });
  }

  void fill(std::byte* to, int64_t bytes, std::byte value) override {
    if (bytes == 0) return;
    context_.enter([&] {
      cu_.cuMemsetD8Async(address_of(to), std::to_integer<unsigned char>(value), bytes, stream());
    });
  }

  void launch(const Routine& routine, int64_t blocks,
              std::span<const LaunchArgument> arguments) override {
    // The driver takes each parameter by its address, and knows its size from the kernel.
    std::vector<void*> parameters;
    parameters.reserve(arguments.size());
    for (const LaunchArgument& argument : arguments) {
      parameters.push_back(const_cast<void*>(
          argument.bytes == 0 ? static_cast<const void*>(&argument.data) : argument.data));
    }
    context_.enter([&] {
      cu_.cuLaunchKernel(function_of(routine), blocks, 1, 1, routine.threads, 1, 1, 0, stream(),
                         parameters.data(), nullptr);
    });
  }

  void with_stream(const std::function<void(void*)>& work) override {
    context_.enter([&] { work(stream()); });
  }

  void finish() override {
    context_.enter([&] { cu_.cuStreamSynchronize(stream()); });
  }

  void unload() override {
    finish();
    modules_.clear();
  }

  Work record(Work work) override {
    const Owned graph = make(cu_.cuGraphDestroy, [&](CUgraph* made) {
      cu_.cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
      try {
        work();
      } catch (...) {
        cu_.cuStreamEndCapture.unchecked(stream(), made);
        if (*made != nullptr) cu_.cuGraphDestroy.unchecked(*made);
        throw;
      }
      cu_.cuStreamEndCapture(stream(), made);
    });
    const Owned ready = make(cu_.cuGraphExecDestroy, [&](CUgraphExec* made) {
      cu_.cuGraphInstantiate(made, graph.get(), 0);
    });
    return [this, ready] { context_.enter([&] { cu_.cuGraphLaunch(ready.get(), stream()); }); };
  }

  double time(const Work& work) override {
    float milliseconds = 0;
    context_.enter([&] {
      cu_.cuEventRecord(events_[0].get(), stream());
      work();
      cu_.cuEventRecord(events_[1].get(), stream());
      cu_.cuStreamSynchronize(stream());
      cu_.cuEventElapsedTime(&milliseconds, events_[0].get(), events_[1].get());
    });
    return milliseconds / 1e3;
  }

  [[nodiscard]] int64_t cache_bytes() const override {
    return attribute_of(device_, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  }

 private:
  using Owned = std::shared_ptr<void>;

  Owned make(const DriverFunction<CUresult(void*)>& destroy,
             const std::function<void(void**)>& create) {
    void* handle = nullptr;
    context_.enter([&] { create(&handle); });
    return {handle, [this, &destroy](void* made) { context_.destroy(destroy, made); }};
  }

  CUfunction function_of(const Routine& routine) {
    Owned& module = modules_[routine.digest];
    if (!module)
      module = make(cu_.cuModuleUnload, [&](CUmodule* made) { load_module(made, routine.code); });
    CUfunction function = nullptr;
    cu_.cuModuleGetFunction(&function, module.get(), routine.symbol);
    return function;
  }

  [[nodiscard]] CUstream stream() const { return stream_.get(); }

  const Driver& cu_ = driver();
  CUdevice device_;
  PrimaryContext context_;
  Owned stream_;
  std::array<Owned, 2> events_;
  std::map<std::string, Owned> modules_;  // by digest
};

}  // namespace

DeviceInfo describe_cuda_device(int index) {
  const CUdevice device = find_device(index);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  return {name.data(),
          10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          driver_version()};
}

std::unique_ptr<Device> open_cuda_device(int index) {
  return std::make_unique<CudaDevice>(find_device(index));
}

}  // namespace hone
