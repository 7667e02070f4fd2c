#pragma once
// CUDA's driver, which is loaded when it is first called.
#include <functional>
#include <memory>

#include "devices/cuda_api.h"
#include "hone/runtime/device.h"

namespace hone::cuda {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HONE_DECLARE(name, type) using name = type;
HONE_CUDA_TYPES(HONE_DECLARE)
#undef HONE_DECLARE
#define HONE_DECLARE(name, value) inline constexpr int name = value;
HONE_CUDA_CONSTANTS(HONE_DECLARE)
#undef HONE_DECLARE
using CUtensorMap = TensorMap;

/// Throws `Error`, or `std::bad_alloc`, unless `function` has succeeded.
void check_result(const char* function, CUresult result);
[[noreturn]] void fail_for_want_of(const char* function);

/// A function of the driver's. Calling it checks its result.
template <class Signature>
struct DriverFunction {
  const char* name;
  /// Null if the driver is too old to have it, which matters only to those who need it.
  Signature* unchecked = nullptr;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    if (unchecked == nullptr) fail_for_want_of(name);
    check_result(name, unchecked(arguments...));
  }
};

struct Driver {
  Driver();

#define HONE_DECLARE(name, symbol, parameters) DriverFunction<CUresult parameters> name{#name};
  HONE_CUDA_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

const Driver& driver();
int driver_version();
CUdevice find_device(int index);
int attribute_of(CUdevice device, CUdevice_attribute attribute);

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

/// One of the driver's handles. It keeps its context.
using Handle = std::shared_ptr<void>;

/// The context that libraries on CUDA's runtime use too.
class PrimaryContext : public std::enable_shared_from_this<PrimaryContext> {
 public:
  explicit PrimaryContext(CUdevice device);
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  [[nodiscard]] CUdevice device() const { return device_; }

  /// Runs `work` in this context, and leaves the thread in the one that it had.
  void enter(const std::function<void()>& work) const;
  /// The same for destructors. After a sticky error every call fails, and what was to be destroyed
  /// goes with the process.
  void clean_up(const std::function<void()>& work) const noexcept;

  [[nodiscard]] Handle make(const DriverFunction<CUresult(void*)>& destroy,
                            const std::function<void(void**)>& create) const;

 private:
  CUdevice device_;
  CUcontext handle_ = nullptr;
};

}  // namespace hone::cuda
