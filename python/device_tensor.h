#pragma once
#include <nanobind/nanobind.h>

#include "hone/runtime/model.h"

namespace hone {

/// An output that stays on a CUDA device. Other libraries take it through DLPack.
struct DeviceTensor {
  OwnedTensor tensor;
  DeviceChoice device;
  Lender lend;
};

void define_device_tensor(nanobind::module_& module);

}  // namespace hone
