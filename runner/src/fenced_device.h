#pragma once
// A GPU's memory that shows when a kernel writes next to it.
#include <memory>
#include <span>

#include "hone/runtime/device_host.h"

namespace hone {

/// A buffer between margins of NaNs.
class FencedDeviceBuffer {
 public:
  explicit FencedDeviceBuffer(Device& device) : device_(&device), memory_(device) {}

  /// Takes this size, and is filled with NaNs.
  void reset(int64_t bytes);
  /// Takes the size and the contents of `bytes`.
  void assign(std::span<const std::byte> bytes);

  [[nodiscard]] std::byte* data() const;
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool margins_intact() const;

 private:
  Device* device_;
  DeviceMemory memory_;
  int64_t size_ = 0;
};

/// A host with fenced scratch memory.
class FencedDeviceHost final : public DeviceHost {
 public:
  explicit FencedDeviceHost(Device& device)
      : DeviceHost(device, 1), scratch_(device), evictor_(device) {}

  [[nodiscard]] Device& device() const { return device_; }
  /// Calls `kernel` with its scratch memory poisoned.
  KernelStatus call_checked(KernelFunction kernel, void* const* buffers, const int64_t* symbols);
  [[nodiscard]] bool scratch_intact() const { return scratch_.margins_intact(); }
  /// It changes when a program needs more than any before it.
  [[nodiscard]] const std::byte* scratch_address() const { return scratch_.data(); }
  /// Queues enough writes to push everything else out of the device's last cache.
  void evict_all();

 private:
  std::byte* provide_scratch(int64_t bytes) override;

  FencedDeviceBuffer scratch_;
  DeviceMemory evictor_;
  bool checking_ = false;
};

}  // namespace hone
