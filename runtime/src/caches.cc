#include "caches.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"
#include "hone/runtime/pages.h"

namespace hone {
namespace {

/// How a tensor lies in rows. Sizes are in bytes.
struct RowLayout {
  int64_t count = 0;
  int64_t filled = 0;
  int64_t pitch = 0;
  /// Of one position along the growing axis.
  int64_t step = 0;
};

RowLayout rows_of(const TensorView& tensor, size_t axis) {
  const int64_t step = byte_size(tensor.type, tensor.shape.subspan(axis + 1));
  const int64_t filled = step * tensor.shape[axis];
  return {byte_size(DType::U8, tensor.shape.first(axis)), filled,
          tensor.gaps ? size_of(tensor.type, tensor.gaps->pitch) : filled, step};
}

/// The room of a new cache. With at least twice the length, copying takes linear time.
int64_t pitch_for(const RowLayout& past, int64_t filled, int64_t wanted_spare) {
  constexpr int64_t most_spare_bytes = int64_t{1} << 28;
  if (filled == past.filled) return filled;
  const int64_t affordable = most_spare_bytes / (past.count * past.step);
  return filled + std::max(filled, std::min(wanted_spare, affordable) * past.step);
}

/// Only the pages that are written take memory.
std::shared_ptr<std::byte> allocate_sparse(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(start), [bytes](std::byte* memory) { munmap(memory, bytes); }};
}

/// The caches that somebody holds, by address. One model may extend another's.
class LiveCaches {
 public:
  /// It is never destroyed, since a cache may outlast any static object.
  static LiveCaches& all() {
    static auto* caches = new LiveCaches;
    return *caches;
  }

  /// Memory for the next version of a cache, and what must still be copied there from the last.
  struct Claim {
    std::shared_ptr<std::byte> memory;
    int64_t pitch = 0;
    Stretch missing;
  };

  Claim claim(const void* address, const RowLayout& past, int64_t filled, Stretch written,
              const CallerMemory& place) {
    const std::lock_guard lock(mutex_);
    Entry* last = latest(address, past);
    // One that starts empty or has outgrown its room will probably go on growing. A fork may not,
    // and is better off in recycled memory.
    const bool is_long_lived = past.filled == 0 || (last != nullptr && filled > last->rows.pitch);
    if (is_long_lived) last = nullptr;
    if (last != nullptr && written.begin == past.filled) {
      last->rows.filled = filled;
      last->older.reset();
      return {last->handed_out.lock(), last->rows.pitch};
    }

    // No power of two, at which rows would share cache sets.
    constexpr int64_t generous_spare = 8200;
    constexpr int64_t modest_spare = 256;
    // On a GPU, spare room takes memory.
    const bool is_generous = is_long_lived && place.queue == nullptr;
    const int64_t pitch = pitch_for(past, filled, is_generous ? generous_spare : modest_spare);
    Entry next{.rows = {past.count, filled, pitch, past.step}};
    Stretch missing{0, past.filled};
    if (last != nullptr) {
      next.rows.pitch = last->rows.pitch;
      next.older = last->bytes;
      next.changed = written;
      if (last->older.use_count() == 1) {
        next.bytes = std::move(last->older);
        missing = last->changed;
      }
    }
    const bool is_sparse = !place.on_device && (is_long_lived || next.rows.pitch > pitch);
    const int64_t size = next.rows.count * next.rows.pitch;
    if (!next.bytes) next.bytes = is_sparse ? allocate_sparse(size) : place.allocate(size);
    Entry& entry = entries_.emplace(next.bytes.get(), next).first->second;
    const std::shared_ptr<std::byte> memory(entry.bytes.get(), [this](std::byte* bytes) {
      const std::lock_guard erasing(mutex_);
      entries_.erase(bytes);
    });
    entry.handed_out = memory;
    return {memory, entry.rows.pitch, missing};
  }

 private:
  /// A forked child must not inherit the lock from a thread that it does not have.
  LiveCaches() {
    const auto unlock = [] { all().mutex_.unlock(); };
    pthread_atfork([] { all().mutex_.lock(); }, unlock, unlock);
  }

  struct Entry {
    RowLayout rows;
    std::shared_ptr<std::byte> bytes;
    /// The entry is erased with the last of these.
    std::weak_ptr<std::byte> handed_out;
    /// The buffer that this one was copied from, and where they differ.
    std::shared_ptr<std::byte> older;
    Stretch changed;
  };

  /// The cache at `address`, if `past` is all that has been written there.
  Entry* latest(const void* address, const RowLayout& past) {
    const auto found = entries_.find(address);
    if (found == entries_.end()) return nullptr;
    const RowLayout& rows = found->second.rows;
    const bool is_whole = rows.count == past.count && rows.filled == past.filled &&
                          rows.step == past.step && (rows.count == 1 || rows.pitch == past.pitch);
    return is_whole ? &found->second : nullptr;
  }

  std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
};

}  // namespace

std::shared_ptr<std::byte> allocate_aligned(int64_t bytes) {
  // The C library recycles no block this large, and its small pages are slow to come by.
  constexpr int64_t never_recycled = int64_t{32} << 20;
  if (bytes >= never_recycled) {
    const auto pages = std::make_shared<Pages>(Pages::allocate(bytes));
    return {pages, pages->data()};
  }
  // glibc cannot reuse a freed aligned block for the next one of its size, so the heap would grow.
  size_t room = bytes + cache_line_bytes;
  const std::shared_ptr<void> block(operator new(room), [](void* all) { operator delete(all); });
  void* start = block.get();
  return {block, static_cast<std::byte*>(std::align(cache_line_bytes, bytes, start, room))};
}

std::shared_ptr<std::byte> CallerMemory::allocate(int64_t bytes) const {
  return on_device ? queue->allocate_for_caller(bytes) : allocate_aligned(bytes);
}

void CallerMemory::copy(std::byte* to, Location from, const Rows& rows) const {
  if (!on_device && !from.on_device) return copy_rows(to, from.data, rows);
  const Direction direction = !on_device       ? Direction::ToHost
                              : from.on_device ? Direction::Within
                                               : Direction::ToDevice;
  queue->transfer(direction, to, from.data, rows);
  // If the run fails or starts again, `to` may be freed.
  if (direction == Direction::ToHost) queue->finish();
}

Rows rows_without_gaps(const TensorView& tensor) {
  const int64_t row = size_of(tensor.type, tensor.gaps->row);
  return {row, byte_size(tensor.type, tensor.shape) / row, row,
          size_of(tensor.type, tensor.gaps->pitch)};
}

bool has_rows_from(const TensorView& tensor, size_t axis) {
  return !tensor.gaps || size_of(tensor.type, tensor.gaps->row) == rows_of(tensor, axis).filled;
}

Rows rows_of_cache(const TensorView& past, size_t axis, int64_t room) {
  ensure(past.shape[axis] <= room, "a cache is shorter than its past");
  const RowLayout rows = rows_of(past, axis);
  return {rows.filled, rows.count, room * rows.step, rows.pitch};
}

GrownCache grow_cache(const TensorView& past, size_t axis, int64_t length, Stretch written,
                      const CallerMemory& place) {
  const RowLayout rows = rows_of(past, axis);
  const int64_t step = rows.step;
  if (step == 0 || rows.count == 0 || length == 0) return {place.allocate(0), length};
  // A cache that changes sides starts anew.
  const void* address = past.on_device == place.on_device ? past.data : nullptr;
  auto [memory, pitch, missing] = LiveCaches::all().claim(
      address, rows, length * step, {written.begin * step, written.end * step}, place);
  place.copy(memory.get() + missing.begin,
             {static_cast<std::byte*>(past.data) + missing.begin, past.on_device},
             {missing.end - missing.begin, rows.count, pitch, rows.pitch});
  return {std::move(memory), pitch / step};
}

}  // namespace hone
