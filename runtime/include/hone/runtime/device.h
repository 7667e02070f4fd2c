#pragma once
// A GPU, behind CUDA's driver or OpenCL. Both are loaded only when they are asked for.
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "hone/runtime/kernel_abi.h"
#include "hone/target.h"

namespace hone {

struct DeviceChoice {
  DeviceKind kind = DeviceKind::Cpu;
  int index = 0;
};

/// Reads "cpu", "cuda", "cuda:1", "opencl" or "opencl:1". Throws `UsageError`.
DeviceChoice parse_device(std::string_view text);
std::string to_string(const DeviceChoice& choice);

struct DeviceInfo {
  std::string name;
  /// CUDA's compute capability, such as 90.
  int capability = 0;
  /// The latest `cuda_version` that its driver supports.
  int driver_version = 0;
  /// The most that a work-group may have on an OpenCL device.
  int64_t group_threads = 0;
  int64_t local_bytes = 0;
};

/// Throws `Error` if this machine has no such GPU, or no driver for it.
DeviceInfo describe_gpu(const DeviceChoice& choice);
/// The GPU that a model would run on here, if there is one.
std::optional<DeviceInfo> find_gpu(DeviceKind kind);

/// A parameter of a GPU kernel.
struct LaunchArgument {
  /// An address on the device if `bytes` is 0, and otherwise the host's address of a value.
  const void* data = nullptr;
  size_t bytes = 0;
};

/// One queue of work on a GPU, for one thread at a time. Addresses of its memory can be added to,
/// but not read through. Every failure throws `Error`, or `std::bad_alloc` for want of memory.
class Device {
 public:
  using Work = std::function<void()>;

  static std::unique_ptr<Device> open(const DeviceChoice& choice);
  virtual ~Device() = default;

  /// Aligned to at least 64.
  virtual std::byte* allocate(int64_t bytes) = 0;
  virtual void release(std::byte* memory) noexcept = 0;
  /// `from` must stay as it is until the queue has finished.
  virtual void upload(std::byte* to, std::span<const std::byte> from) = 0;
  /// Waits for the queue.
  virtual void download(std::span<std::byte> to, const std::byte* from) = 0;
  /// The two lie in different allocations.
  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void fill(std::byte* to, int64_t bytes, std::byte value) = 0;

  /// Queues a kernel, whose code is loaded the first time and then kept.
  virtual void launch(const Routine& routine, int64_t blocks,
                      std::span<const LaunchArgument> arguments) = 0;
  /// Lets a library queue its own work.
  virtual void with_stream(const std::function<void(void* stream)>& work) = 0;
  virtual void finish() = 0;
  /// Drops the code of all kernels. Nothing that `record` returned may be used after this.
  virtual void unload() = 0;

  /// The quickest way to queue again what `work` queues: on CUDA, a graph. `work` must have run
  /// before, and may neither allocate nor wait. It is kept where there is no quicker way.
  virtual Work record(Work work) = 0;
  /// The seconds that the device takes over what `work` queues.
  virtual double time(const Work& work) = 0;
  /// Of its last cache.
  [[nodiscard]] virtual int64_t cache_bytes() const = 0;
};

/// An allocation, which must not outlive its device.
class DeviceMemory {
 public:
  explicit DeviceMemory(Device& device) : memory_(nullptr, Release{&device}) {}

  /// Makes room for `bytes`. If that takes a new allocation, the contents are lost.
  std::byte* reserve(int64_t bytes);
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] int64_t capacity() const { return memory_ ? capacity_ : 0; }

 private:
  struct Release {
    Device* device;
    void operator()(std::byte* memory) const { device->release(memory); }
  };
  std::unique_ptr<std::byte, Release> memory_;
  int64_t capacity_ = 0;
};

}  // namespace hone
