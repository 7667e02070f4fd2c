#pragma once
#include <vector>

#include "hone/runtime/device.h"
#include "hone/runtime/model.h"
#include "hone/runtime/shared_library.h"
#include "mapped_weights.h"

namespace hone {

/// A model's GPU. Each of its contexts has another queue there.
struct ModelDevice {
  explicit ModelDevice(const DeviceChoice& choice)
      : device(Device::open(choice)), weights(*device) {}

  std::unique_ptr<Device> device;
  DeviceMemory weights;
};

struct Model::State {
  State(const std::filesystem::path& path, std::string_view image, int device_index);

  Manifest manifest;
  DeviceChoice device;
  SharedLibrary library;
  MappedWeights weights;
  /// One for each call.
  std::vector<KernelFunction> kernels;
  /// Null for a model that runs on the CPU.
  std::unique_ptr<ModelDevice> gpu;
};

}  // namespace hone
