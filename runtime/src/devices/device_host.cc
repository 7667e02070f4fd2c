#include "hone/runtime/device_host.h"

#include <algorithm>
#include <list>
#include <utility>

#include "hone/core/fail.h"

namespace hone {
namespace {

/// Moves `numbers` past those that `Routine::parameters` lists for it.
BoxSource take_box_source(const void* address, bool has_pixels, const int64_t*& numbers) {
  const auto take = [&](size_t count) {
    return std::span(std::exchange(numbers, numbers + count), count);
  };
  const size_t rank = has_pixels ? 4 : 3;
  const size_t window = has_pixels ? 2 : 0;
  return {address,        take(1)[0],   take(1)[0],   take(rank),
          take(rank - 1), take(window), take(window), take(window)};
}

}  // namespace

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
  Launch launch{.blocks = *numbers++};
  if (launch.blocks > INT32_MAX) fail("{} blocks are more than a GPU can launch", launch.blocks);
  if (launch.blocks <= 0) return;
  std::list<TensorMap> maps;
  for (const char letter : std::string_view(routine.parameters)) {
    switch (letter) {
      case 'm': launch.shared_bytes = *numbers++; break;
      case 'e': launch.is_early = true; break;
      case 'b': launch.arguments.push_back({*addresses++}); break;
      case 'n': launch.arguments.push_back({numbers++, sizeof(int64_t)}); break;
      case 's':
        launch.arguments.push_back({statuses_.data() + call_ * sizeof(int32_t)});
        checks_ = true;
        break;
      case 't':
      case 'p':
        maps.push_back(device_.map_of(take_box_source(*addresses++, letter == 'p', numbers)));
        launch.arguments.push_back({&maps.back(), sizeof(TensorMap)});
        break;
      default: launch.arguments.push_back({*addresses++, static_cast<size_t>(letter - '0')});
    }
  }
  device_.launch(routine, launch);
}

}  // namespace hone
