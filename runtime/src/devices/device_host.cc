#include "hone/runtime/device_host.h"

#include <algorithm>

#include "hone/core/fail.h"

namespace hone {

DeviceHost::DeviceHost(Device& device, size_t calls)
    : device_(device), scratch_(device), statuses_(device), seen_statuses_(calls) {
  scratch = [](KernelHost* host, int32_t /*slot*/, int64_t bytes) -> void* {
    auto& self = *static_cast<DeviceHost*>(host);
    try {
      return self.provide_scratch(bytes);
    } catch (const Error& error) {
      self.failure_ = error.what();
    } catch (const std::exception&) {
      self.failure_.clear();
    }
    return nullptr;
  };
  clear_statuses();
}

void DeviceHost::clear_statuses() {
  const auto bytes = static_cast<int64_t>(seen_statuses_.size() * sizeof(int32_t));
  device_.fill(statuses_.reserve(bytes), bytes, std::byte{0});
}

std::optional<size_t> DeviceHost::finish() {
  if (!checks_) {
    device_.finish();
    return std::nullopt;
  }
  device_.download(std::as_writable_bytes(std::span(seen_statuses_)), statuses_.data());
  const auto failed = std::ranges::find(seen_statuses_, 1);
  if (failed == seen_statuses_.end()) return std::nullopt;
  clear_statuses();
  return failed - seen_statuses_.begin();
}

void DeviceHost::run(const Routine& routine, void* const* addresses, const int64_t* numbers) {
  if (routine.is_library()) {
    device_.with_stream([&](void* stream) { call_library(routine, addresses, numbers, stream); });
    return;
  }
  const int64_t blocks = *numbers++;
  if (blocks > INT32_MAX) fail("{} blocks are more than a GPU can launch", blocks);
  arguments_.clear();
  for (const char parameter : std::string_view(routine.parameters)) {
    if (parameter == 'n') {
      arguments_.push_back({numbers++, sizeof(int64_t)});
    } else if (parameter == 's') {
      arguments_.push_back({statuses_.data() + call_ * sizeof(int32_t)});
      checks_ = true;
    } else {
      arguments_.push_back(
          {*addresses++, parameter == 'b' ? 0 : static_cast<size_t>(parameter - '0')});
    }
  }
  if (blocks > 0) device_.launch(routine, blocks, arguments_);
}

}  // namespace hone
