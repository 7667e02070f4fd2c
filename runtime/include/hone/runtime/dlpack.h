#pragma once
// Tensors as other libraries describe them.
#include <dlpack/dlpack.h>

#include <string_view>

#include "hone/runtime/model.h"

namespace hone {

DLDataType to_dlpack(DType type);

/// Whether `tensor` is row-major, and dense but for the gaps that a cache has.
bool is_readable_in_place(const DLTensor& tensor);

/// `tensor` as the "input" or "output" `port`. Throws `Error` unless it is on the CPU or on the
/// model's CUDA `device`, of a type that Hone has, row-major and dense. An input may have a cache's
/// gaps.
TensorView view_of(const DLTensor& tensor, std::string_view role, const Manifest::Port& port,
                   const DeviceChoice& device = {});

/// `tensor` for another library, which calls its deleter. `device` is the model's.
DLManagedTensor* to_dlpack(OwnedTensor tensor, const DeviceChoice& device);

}  // namespace hone
