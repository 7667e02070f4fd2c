#pragma once
#include "trial.h"

namespace hone {

/// A trial whose program runs on a GPU, on copies of the case's buffers. A failure of the device
/// counts as a crash, after which the worker is replaced, since CUDA's errors may stick.
class DeviceTrial final : public Trial {
 public:
  DeviceTrial(const LoadedProgram& program, LoadedCase& data, Prepared& prepared, FencedHost& host,
              FencedDeviceHost& gpu, double deadline)
      : Trial(program, data, prepared, host, deadline), gpu_(gpu) {}

  double run_checked() override;
  void compare() const override;
  double sample() override;

 private:
  void copy_to_device();
  [[nodiscard]] std::vector<void*> device_addresses() const;
  void queue_run();

  FencedDeviceHost& gpu_;
  /// Several runs in a row, so that the time of launching them does not count.
  std::unique_ptr<Replay> burst_;
  int runs_in_burst_ = 1;
  const std::byte* burst_scratch_ = nullptr;
};

}  // namespace hone
