#pragma once
#include <mutex>
#include <vector>

#include "hone/runtime/device.h"
#include "hone/runtime/model.h"
#include "hone/runtime/shared_library.h"
#include "mapped_weights.h"

namespace hone {

/// A model's GPU. Its contexts share it, and take turns.
struct ModelDevice {
  explicit ModelDevice(DeviceKind kind) : device(Device::open({kind})), weights(*device) {}

  std::unique_ptr<Device> device;
  DeviceMemory weights;
  std::mutex turn;
};

struct Model::State {
  State(const std::filesystem::path& path, std::string_view image);

  Manifest manifest;
  SharedLibrary library;
  MappedWeights weights;
  /// One for each call.
  std::vector<KernelFunction> kernels;
  /// Null for a model that runs on the CPU.
  std::unique_ptr<ModelDevice> gpu;
};

}  // namespace hone
