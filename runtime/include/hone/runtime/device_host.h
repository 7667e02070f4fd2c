#pragma once
#include <vector>

#include "hone/runtime/device.h"
#include "hone/runtime/invoking_host.h"

namespace hone {

/// What a GPU's kernel function is given as its `KernelHost`. The function only queues its work.
class DeviceHost : public InvokingHost {
 public:
  /// `calls` is how many kernel calls are told apart when one meets an index that is out of range.
  DeviceHost(Device& device, size_t calls);

  /// Says to which call the launches that follow belong.
  void begin_call(size_t position) { call_ = position; }
  /// Waits for the device. Returns the first call since the last time to meet a bad index.
  [[nodiscard]] std::optional<size_t> finish();
  /// Whether any kernel so far could meet one.
  [[nodiscard]] bool checks_indices() const { return checks_; }
  /// The most that a kernel has asked for. The memory moves when that grows.
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.capacity(); }

 protected:
  virtual std::byte* provide_scratch(int64_t bytes) { return scratch_.reserve(bytes); }

  Device& device_;

 private:
  void run(const Routine& routine, void* const* addresses, const int64_t* numbers) override;
  void clear_statuses();

  DeviceMemory scratch_;
  /// A word for each call, and the host's copy of them.
  DeviceMemory statuses_;
  std::vector<int32_t> seen_statuses_;
  bool checks_ = false;
  size_t call_ = 0;
};

}  // namespace hone
