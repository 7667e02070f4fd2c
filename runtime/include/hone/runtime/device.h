#pragma once
// A GPU, behind CUDA's driver or OpenCL. Both are loaded only when they are asked for.
#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/runtime/kernel_abi.h"
#include "hone/runtime/rows.h"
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

struct Launch {
  int64_t blocks = 1;
  std::vector<LaunchArgument> arguments;
  /// Beyond what the kernel's code declares.
  int64_t shared_bytes = 0;
  /// Whether it may start before the last kernel has ended, since it waits for that by itself.
  bool is_early = false;
};

/// A tensor from which the copy engine fetches boxes of `rows` rows. See `Box` in hone/ir/box.h.
struct BoxSource {
  const void* address = nullptr;
  int64_t element_bytes = 0;
  int64_t rows = 0;
  std::span<const int64_t> extents, strides;
  /// Empty unless its rows are pixels.
  std::span<const int64_t> first, last, steps;
};
/// What a kernel takes in place of such a tensor's address.
struct alignas(128) TensorMap {
  std::array<uint64_t, 16> words;
};

enum class Direction : uint8_t { ToDevice, ToHost, Within };

/// Work that is queued again and again, in the quickest way: on CUDA, as a graph.
class Replay {
 public:
  virtual ~Replay() = default;

  /// Takes what `work` queues, which may only launch kernels and call libraries. It may be kept,
  /// and called in each replay. Work that differs little from the last costs little to take.
  virtual void record(std::function<void()> work) = 0;
  virtual void queue() = 0;
};

/// Makes any stream wait until a run's outputs are ready. Drop the result before the outputs: the
/// run's stream, which frees them, then waits for what the other has queued.
using Lender = std::function<std::shared_ptr<void>(void* stream)>;

/// One queue of work on a GPU, for one thread at a time. Addresses of its memory can be added to,
/// but not read through. Every failure throws `Error`, or `std::bad_alloc` for want of memory.
class Device {
 public:
  using Work = std::function<void()>;

  static std::unique_ptr<Device> open(const DeviceChoice& choice);
  virtual ~Device() = default;
  /// It shares the memory and the code of this one, and runs beside it.
  [[nodiscard]] virtual std::unique_ptr<Device> another_queue() const = 0;

  /// Aligned to at least 64.
  virtual std::byte* allocate(int64_t bytes) = 0;
  virtual void release(std::byte* memory) noexcept = 0;
  /// Memory to hand to a caller, which may outlive the queue.
  virtual std::shared_ptr<std::byte> allocate_for_caller(int64_t bytes) = 0;

  /// The host's memory is read at once, and has been written when the queue has finished.
  /// A copy within the device is between two allocations.
  virtual void transfer(Direction direction, std::byte* to, const std::byte* from,
                        const Rows& rows) = 0;
  void upload(std::byte* to, std::span<const std::byte> from);
  /// Waits for the queue.
  void download(std::span<std::byte> to, const std::byte* from);
  virtual void fill(std::byte* to, int64_t bytes, std::byte value) = 0;

  /// Queues a kernel, whose code is loaded the first time and then kept.
  virtual void launch(const Routine& routine, const Launch& launch) = 0;
  virtual TensorMap map_of(const BoxSource& source) = 0;
  /// Lets a library queue its own work.
  virtual void with_stream(const std::function<void(void* stream)>& work) = 0;
  /// Queues `work` on a stream of the caller's, or with null on its own, after all earlier work.
  virtual void on_stream(void* stream, const Work& work) = 0;
  /// For what the last `on_stream` has made.
  [[nodiscard]] virtual Lender lender() const = 0;
  virtual void finish() = 0;
  /// Drops the code of all kernels. No earlier replay may be used after this.
  virtual void unload() = 0;

  /// It must not outlive the queue.
  virtual std::unique_ptr<Replay> make_replay() = 0;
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
