#include "hone/runtime/dlpack.h"

#include <algorithm>
#include <optional>

#include "hone/core/fail.h"

namespace hone {
namespace {

/// kDLBool, which DLPack has had since 0.8.
constexpr uint8_t dlpack_bool = 6;

struct ManagedOutput {
  OwnedTensor tensor;
  DLManagedTensor managed;
};

std::optional<DType> from_dlpack(DLDataType given) {
  for (size_t i = 0; i < type_infos.size(); ++i) {
    const auto type = static_cast<DType>(i);
    if (type == DType::Index || type == DType::Tuple) continue;
    const DLDataType known = to_dlpack(type);
    if (given.code == known.code && given.bits == known.bits && given.lanes == known.lanes) {
      return type;
    }
  }
  return std::nullopt;
}

/// How the elements of a tensor lie.
struct Spacing {
  bool is_regular = true;
  std::optional<Gaps> gaps;
};

Spacing spacing_of(const DLTensor& tensor) {
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  Spacing spacing;
  if (tensor.strides == nullptr || std::ranges::count(shape, 0) > 0) return spacing;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t given = tensor.strides[axis];
    if (shape[axis] != 1 && given != stride) {
      if (spacing.gaps || given < stride || axis + 1 == shape.size() || tensor.dtype.bits < 8)
        return {false};
      spacing.gaps = {stride, given};
      stride = given;
    }
    if (__builtin_mul_overflow(stride, shape[axis], &stride)) return {false};
  }
  return spacing;
}

}  // namespace

DLDataType to_dlpack(DType type) {
  uint8_t code = is_unsigned(type) ? kDLUInt : kDLInt;
  if (is_float(type)) code = type == DType::BF16 ? kDLBfloat : kDLFloat;
  if (type == DType::Bool) code = dlpack_bool;
  return {code, static_cast<uint8_t>(bits_of(type)), 1};
}

bool is_readable_in_place(const DLTensor& tensor) { return spacing_of(tensor).is_regular; }

TensorView view_of(const DLTensor& tensor, std::string_view role, const Manifest::Port& port,
                   const DeviceChoice& device) {
  const auto [memory, index] = tensor.device;
  const bool is_cuda = device.kind == DeviceKind::Cuda;
  const bool on_device = is_cuda && memory == kDLCUDA && index == device.index;
  if (!on_device && memory != kDLCPU && memory != kDLCUDAHost) {
    fail("{} '{}' is not on the CPU{}", role, port.name,
         is_cuda ? " or on the model's device, " + to_string(device) : "");
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail("{} '{}' has no shape", role, port.name);
  }
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  const auto [is_regular, gaps] = spacing_of(tensor);
  if (!is_regular || (gaps && role != "input"))
    fail("{} '{}' must be dense and row-major", role, port.name);
  const std::optional<DType> type = from_dlpack(tensor.dtype);
  if (!type) fail("{} '{}' must have type {}", role, port.name, port.type);
  auto* data = static_cast<std::byte*>(tensor.data);
  return {*type, shape, data == nullptr ? nullptr : data + tensor.byte_offset, gaps, on_device};
}

DLManagedTensor* to_dlpack(OwnedTensor tensor, const DeviceChoice& device) {
  auto* owner = new ManagedOutput{std::move(tensor)};
  OwnedTensor& held = owner->tensor;
  owner->managed = {
      {held.memory.get(), held.on_device ? DLDevice{kDLCUDA, device.index} : DLDevice{kDLCPU, 0},
       static_cast<int>(held.shape.size()), to_dlpack(held.type), held.shape.data(),
       held.strides.data()},
      owner,
      [](DLManagedTensor* self) { delete static_cast<ManagedOutput*>(self->manager_ctx); }};
  return &owner->managed;
}

}  // namespace hone
