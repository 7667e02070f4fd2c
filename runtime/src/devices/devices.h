#pragma once
#include "hone/runtime/device.h"

namespace hone {

DeviceInfo describe_cuda_device(int index);
std::unique_ptr<Device> open_cuda_device(int index);

/// The devices of all platforms are counted together, GPUs first.
DeviceInfo describe_opencl_device(int index);
std::unique_ptr<Device> open_opencl_device(int index);

}  // namespace hone
