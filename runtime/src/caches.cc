#include "caches.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"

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

void copy_rows(const void* from, const RowLayout& rows, std::byte* to, int64_t pitch) {
  for (int64_t row = 0; rows.filled > 0 && row < rows.count; ++row)
    std::copy_n(static_cast<const std::byte*>(from) + row * rows.pitch, rows.filled,
                to + row * pitch);
}

/// The caches that somebody holds, by address. One model may extend another's.
class LiveCaches {
 public:
  /// It is never destroyed, since a cache may outlast any static object.
  static LiveCaches& all() {
    static auto* caches = new LiveCaches;
    return *caches;
  }

  std::shared_ptr<std::byte> allocate(const RowLayout& rows) {
    const std::shared_ptr<std::byte> bytes = allocate_aligned(rows.count * rows.pitch);
    // The entry goes before the bytes do, whose address may then be used again.
    std::shared_ptr<std::byte> memory(bytes.get(), [this, bytes](std::byte* address) {
      const std::lock_guard lock(mutex_);
      entries_.erase(address);
    });
    const std::lock_guard lock(mutex_);
    entries_.emplace(memory.get(), Entry{memory, rows});
    return memory;
  }

  /// If `past` is all that has been written at `address`, and there is room, claims its rows up to
  /// `filled`.
  std::optional<GrownCache> extend(const void* address, const RowLayout& past, int64_t filled) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(address);
    if (found == entries_.end()) return std::nullopt;
    RowLayout& rows = found->second.rows;
    if (rows.count != past.count || rows.filled != past.filled || rows.step != past.step ||
        (rows.count > 1 && rows.pitch != past.pitch) || filled > rows.pitch)
      return std::nullopt;
    rows.filled = filled;
    return GrownCache{found->second.memory.lock(), rows.pitch / rows.step};
  }

 private:
  struct Entry {
    std::weak_ptr<std::byte> memory;
    RowLayout rows;
  };

  std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
};

}  // namespace

std::shared_ptr<std::byte> allocate_aligned(int64_t bytes) {
  static constexpr std::align_val_t alignment{cache_line_bytes};
  return {static_cast<std::byte*>(operator new(bytes, alignment)),
          [](std::byte* memory) { operator delete(memory, alignment); }};
}

void close_gaps(const TensorView& tensor, std::byte* dense) {
  const int64_t row = size_of(tensor.type, tensor.gaps->row);
  copy_rows(
      tensor.data,
      {byte_size(tensor.type, tensor.shape) / row, row, size_of(tensor.type, tensor.gaps->pitch)},
      dense, row);
}

bool has_rows_from(const TensorView& tensor, size_t axis) {
  return !tensor.gaps || size_of(tensor.type, tensor.gaps->row) == rows_of(tensor, axis).filled;
}

void copy_into_cache(const TensorView& past, size_t axis, std::byte* memory, int64_t room) {
  ensure(past.shape[axis] <= room, "a cache is shorter than its past");
  const RowLayout rows = rows_of(past, axis);
  copy_rows(past.data, rows, memory, room * rows.step);
}

GrownCache grow_cache(const TensorView& past, size_t axis, int64_t length, bool appends) {
  const RowLayout rows = rows_of(past, axis);
  if (appends && rows.step > 0) {
    if (auto grown = LiveCaches::all().extend(past.data, rows, length * rows.step)) return *grown;
  }
  // Room that is never written takes no pages. With twice the length, copying takes linear time.
  constexpr int64_t least_spare = 256;
  constexpr int64_t most_spare_bytes = int64_t{1} << 26;
  const int64_t affordable = most_spare_bytes / std::max<int64_t>(1, rows.count * rows.step);
  const int64_t room = length + std::max(length, std::min(least_spare, affordable));
  GrownCache grown{
      LiveCaches::all().allocate({rows.count, length * rows.step, room * rows.step, rows.step}),
      room};
  copy_into_cache(past, axis, grown.memory.get(), room);
  return grown;
}

}  // namespace hone
