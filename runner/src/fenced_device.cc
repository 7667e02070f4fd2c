#include "fenced_device.h"

#include <algorithm>
#include <array>

#include "fenced.h"

namespace hone {
namespace {

constexpr int64_t margin_bytes = 4096;

}  // namespace

void FencedDeviceBuffer::reset(int64_t bytes) {
  size_ = bytes;
  device_->fill(memory_.reserve(bytes + 2 * margin_bytes), bytes + 2 * margin_bytes, nan_byte);
}

void FencedDeviceBuffer::assign(std::span<const std::byte> bytes) {
  reset(std::ssize(bytes));
  device_->upload(data(), bytes);
  device_->finish();
}

std::byte* FencedDeviceBuffer::data() const {
  return memory_.data() == nullptr ? nullptr : memory_.data() + margin_bytes;
}

bool FencedDeviceBuffer::margins_intact() const {
  if (data() == nullptr) return true;
  return std::ranges::all_of(std::array{memory_.data(), data() + size_},
                             [&](const std::byte* start) {
                               std::array<std::byte, margin_bytes> margin{};
                               device_->download(margin, start);
                               return is_all_nan(margin);
                             });
}

KernelStatus FencedDeviceHost::call_checked(KernelFunction kernel, void* const* buffers,
                                            const int64_t* symbols) {
  checking_ = true;
  const KernelStatus status = kernel(buffers, symbols, this);
  checking_ = false;
  return status == KernelStatus::Done && finish() ? KernelStatus::IndexOutOfRange : status;
}

std::byte* FencedDeviceHost::provide_scratch(int64_t bytes) {
  if (checking_ || scratch_.data() == nullptr || bytes > scratch_.size()) scratch_.reset(bytes);
  return scratch_.data();
}

void FencedDeviceHost::evict_all() {
  const int64_t bytes = 2 * device_.cache_bytes();
  device_.fill(evictor_.reserve(bytes), bytes, std::byte{0});
}

}  // namespace hone
