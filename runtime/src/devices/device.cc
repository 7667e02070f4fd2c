#include <algorithm>

#include "devices/devices.h"
#include "hone/core/fail.h"
#include "hone/core/parse_number.h"

namespace hone {

DeviceChoice parse_device(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  const std::string_view number = name == text ? "0" : text.substr(name.size() + 1);
  const int index = parse_number<int>(number).value_or(-1);
  for (const DeviceKind kind : {DeviceKind::Cuda, DeviceKind::OpenCl}) {
    if (index >= 0 && name == to_string(kind)) return {kind, index};
  }
  if (text != "cpu")
    fail<UsageError>("the device '{}' is not supported; give cpu, cuda:N or opencl:N", text);
  return {};
}

std::string to_string(const DeviceChoice& choice) {
  if (choice.kind == DeviceKind::Cpu) return "cpu";
  return fmt::format("{}:{}", to_string(choice.kind), choice.index);
}

DeviceInfo describe_gpu(const DeviceChoice& choice) {
  return choice.kind == DeviceKind::Cuda ? describe_cuda_device(choice.index)
                                         : describe_opencl_device(choice.index);
}

std::optional<DeviceInfo> find_gpu(DeviceKind kind) {
  try {
    return describe_gpu({kind});
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::unique_ptr<Device> Device::open(const DeviceChoice& choice) {
  return choice.kind == DeviceKind::Cuda ? open_cuda_device(choice.index)
                                         : open_opencl_device(choice.index);
}

void Device::upload(std::byte* to, std::span<const std::byte> from) {
  transfer(Direction::ToDevice, to, from.data(), {std::ssize(from)});
}

void Device::download(std::span<std::byte> to, const std::byte* from) {
  transfer(Direction::ToHost, to.data(), from, {std::ssize(to)});
  finish();
}

std::byte* DeviceMemory::reserve(int64_t bytes) {
  if (memory_ && bytes <= capacity_) return data();
  memory_.reset();
  capacity_ = std::max<int64_t>(bytes, 1);
  memory_.reset(memory_.get_deleter().device->allocate(capacity_));
  return data();
}

}  // namespace hone
