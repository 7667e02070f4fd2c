#include "fenced.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "hone/core/arithmetic.h"
#include "hone/core/clock.h"

namespace hone {
namespace {

/// Address space is free, and a wide guard also catches an access that is whole rows out.
constexpr int64_t guard_bytes = 8 * huge_page_bytes;
constexpr int64_t widest_margin = int64_t{64} << 10;

}  // namespace

bool is_all_nan(std::span<const std::byte> bytes) {
  return bytes.empty() || (bytes[0] == nan_byte &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

FencedBuffer::FencedBuffer(int64_t bytes) {
  allocate(round_up(bytes, page_bytes()));
  place(bytes);
}

void FencedBuffer::reuse_for(int64_t bytes) {
  if (pages_.data() == nullptr || bytes > std::ssize(accessible_)) {
    // Whole huge pages, as in a model, and for every program alike: it must not decide a race.
    allocate(round_up(bytes, bytes > widest_margin ? huge_page_bytes : page_bytes()));
  }
  place(bytes);
}

// The end lies on a huge page's boundary, so that huge pages back as much as they can.
void FencedBuffer::allocate(int64_t capacity) {
  const int64_t end = guard_bytes + round_up(capacity, huge_page_bytes);
  Pages pages = Pages::reserve(end + guard_bytes);
  pages.commit(end - capacity, capacity);
  accessible_ = {pages.data() + end - capacity, static_cast<size_t>(capacity)};
  pages_ = std::move(pages);
}

void FencedBuffer::place(int64_t bytes) {
  const int64_t start = std::ssize(accessible_) - round_up(bytes, cache_line_bytes);
  before_ = accessible_.first(start).last(std::min(start, widest_margin));
  bytes_ = accessible_.subspan(start, bytes);
  after_ = accessible_.subspan(start + bytes);
  std::ranges::fill(before_, nan_byte);
  std::ranges::fill(after_, nan_byte);
}

void FencedBuffer::make_read_only() {
  if (mprotect(accessible_.data(), accessible_.size(), PROT_READ) != 0) throw std::bad_alloc();
}

bool FencedBuffer::margins_intact() const { return is_all_nan(before_) && is_all_nan(after_); }

FencedHost::FencedHost(int threads) : pool_(threads), slots_(threads + 1) {
  parallel_for = [](KernelHost* host, int64_t count, KernelTask task, void* closure) {
    return static_cast<FencedHost*>(host)->launch(count, task, closure);
  };
  scratch = [](KernelHost* host, int32_t slot, int64_t bytes) {
    auto& self = *static_cast<FencedHost*>(host);
    return self.provide(self.slots_.at(slot - shared_scratch_slot), bytes);
  };
}

void FencedHost::run_only(double share, std::optional<int> launch) {
  share_ = share;
  partial_launch_ = launch;
}

KernelStatus FencedHost::launch(int64_t count, KernelTask task, void* closure) {
  // Whole turns of all threads, so that none idles.
  const auto wanted = static_cast<int64_t>(std::ceil(share_ * static_cast<double>(count)));
  const int64_t part = round_up(wanted, pool_.threads());
  if (launches_++ != partial_launch_ || 2 * part > count)
    return pool_.parallel_for(count, task, closure);

  const Clock::time_point start = Clock::now();
  const KernelStatus status = pool_.parallel_for(part, task, closure);
  skipped_seconds_ =
      seconds_since(start) * static_cast<double>(count - part) / static_cast<double>(part);
  // The last iteration has the short tiles, which are the likeliest to be wrong.
  return checking_ && status == KernelStatus::Done ? task(closure, count - 1, count, 0) : status;
}

void* FencedHost::provide(Slot& slot, int64_t bytes) const {
  FencedBuffer& buffer = slot.buffer;
  const bool fits = buffer.bytes().data() != nullptr && bytes <= std::ssize(buffer.bytes());
  if (fits && !checking_) return buffer.bytes().data();
  if (bytes < 0 || bytes > INT64_MAX / 4) return nullptr;

  slot.damaged = slot.damaged || !buffer.margins_intact();
  try {
    buffer.reuse_for(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  if (checking_) std::ranges::fill(buffer.bytes(), nan_byte);
  return buffer.bytes().data();
}

std::pair<KernelStatus, double> FencedHost::call(KernelFunction kernel, void* const* buffers,
                                                 const int64_t* symbols) {
  launches_ = 0;
  skipped_seconds_ = 0;
  const Clock::time_point start = Clock::now();
  const KernelStatus status = kernel(buffers, symbols, this);
  return {status, seconds_since(start) + skipped_seconds_};
}

std::pair<KernelStatus, double> FencedHost::call_checked(KernelFunction kernel,
                                                         void* const* buffers,
                                                         const int64_t* symbols) {
  checking_ = true;
  const auto outcome = call(kernel, buffers, symbols);
  checking_ = false;
  return outcome;
}

bool FencedHost::scratch_intact() const {
  return std::ranges::all_of(
      slots_, [](const Slot& slot) { return !slot.damaged && slot.buffer.margins_intact(); });
}

}  // namespace hone
