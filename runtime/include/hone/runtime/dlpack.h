#pragma once
// Tensors as other libraries describe them.
#include <dlpack/dlpack.h>

#include <string_view>

#include "hone/runtime/model.h"

namespace hone {

DLDataType to_dlpack(DType type);

/// `tensor` as the "input" or "output" `port`. Throws `Error` unless it is dense, row-major, on the
/// CPU and of a type that Hone has.
TensorView view_of(const DLTensor& tensor, std::string_view role, const Manifest::Port& port);

}  // namespace hone
