#include "devices/cuda_driver.h"

#include <new>

#include "hone/core/cuda_version.h"
#include "hone/core/fail.h"
#include "hone/core/system_library.h"

namespace hone::cuda {

Driver::Driver() {
  const SystemLibrary library({"libcuda.so.1"}, "this machine has no CUDA driver");
#define HONE_BIND(name, symbol, parameters) \
  (name).unchecked = reinterpret_cast<decltype((name).unchecked)>(library.find(symbol));
  HONE_CUDA_FUNCTIONS(HONE_BIND)
#undef HONE_BIND
  // Drivers before CUDA 12.8 have only the first version of this one.
  if (cuEventElapsedTime.unchecked == nullptr)
    library.bind(cuEventElapsedTime.unchecked, "cuEventElapsedTime");
}

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void check_result(const char* function, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  const char* reason = nullptr;
  driver().cuGetErrorString.unchecked(result, &reason);
  fail("CUDA's {} failed: {} (error {})", function, reason != nullptr ? reason : "unknown", result);
}

void fail_for_want_of(const char* function) {
  fail("the driver supports only CUDA {}, and lacks {}; update it",
       cuda_version_text(driver_version()), function);
}

int driver_version() {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  return version;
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

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

PrimaryContext::PrimaryContext(CUdevice device) : device_(device) {
  driver().cuDevicePrimaryCtxRetain(&handle_, device);
}

PrimaryContext::~PrimaryContext() { driver().cuDevicePrimaryCtxRelease.unchecked(device_); }

void PrimaryContext::enter(const std::function<void()>& work) const {
  driver().cuCtxPushCurrent(handle_);
  const auto pop = [](CUcontext entered) { driver().cuCtxPopCurrent.unchecked(&entered); };
  const std::unique_ptr<void, decltype(pop)> entered(handle_, pop);
  work();
}

void PrimaryContext::clean_up(const std::function<void()>& work) const noexcept {
  try {
    enter(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

Handle PrimaryContext::make(const DriverFunction<CUresult(void*)>& destroy,
                            const std::function<void(void**)>& create) const {
  void* handle = nullptr;
  enter([&] { create(&handle); });
  return {handle, [context = shared_from_this(), &destroy](void* made) {
            context->clean_up([&] { destroy(made); });
          }};
}

}  // namespace hone::cuda
