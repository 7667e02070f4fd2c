#pragma once
// Memory that shows when a kernel strays outside it.
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "hone/runtime/invoking_host.h"
#include "hone/runtime/pages.h"
#include "hone/runtime/thread_pool.h"

namespace hone {

/// A NaN in every float type, and one that arithmetic on other values does not produce.
inline constexpr std::byte nan_byte{0xff};

bool is_all_nan(std::span<const std::byte> bytes);

/// A buffer, aligned to 64, between guard pages. What lies between it and them is a margin of NaNs.
class FencedBuffer {
 public:
  FencedBuffer() = default;
  /// As close to the guard pages as it can be. Throws std::bad_alloc.
  explicit FencedBuffer(int64_t bytes);

  /// Loses the contents but keeps the pages if it can, at the price of a wider margin in front.
  void reuse_for(int64_t bytes);
  void make_read_only();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] bool margins_intact() const;

 private:
  void allocate(int64_t capacity);
  void place(int64_t bytes);

  Pages pages_;
  std::span<std::byte> accessible_;
  std::span<std::byte> bytes_;
  std::span<std::byte> before_;
  std::span<std::byte> after_;
};

/// The runtime's threads, with fenced scratch memory.
class FencedHost : public InvokingHost {
 public:
  explicit FencedHost(int threads);

  ThreadPool& pool() { return pool_; }
  /// Cuts one parallel loop of each later call short, or with no `launch`, none.
  void run_only(double share, std::optional<int> launch);
  /// Calls `kernel`, and returns with its status the seconds that it took, or would have taken if
  /// nothing were cut short.
  std::pair<KernelStatus, double> call(KernelFunction kernel, void* const* buffers,
                                       const int64_t* symbols);
  /// The same, with scratch memory poisoned at each request, and watched.
  std::pair<KernelStatus, double> call_checked(KernelFunction kernel, void* const* buffers,
                                               const int64_t* symbols);
  /// Whether the latest call was cut short.
  [[nodiscard]] bool skipped_work() const { return skipped_seconds_ > 0; }
  /// Whether all calls so far have left the margins of scratch memory alone.
  [[nodiscard]] bool scratch_intact() const;

 private:
  struct alignas(cache_line_bytes) Slot {
    FencedBuffer buffer;
    bool damaged = false;
  };

  KernelStatus launch(int64_t count, KernelTask task, void* closure);
  void* provide(Slot& slot, int64_t bytes) const;

  ThreadPool pool_;
  std::vector<Slot> slots_;
  bool checking_ = false;
  double share_ = 1;
  std::optional<int> partial_launch_;
  // Of the current call.
  int launches_ = 0;
  double skipped_seconds_ = 0;
};

}  // namespace hone
