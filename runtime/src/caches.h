#pragma once
// The memory of outputs that append to an input. A *row* is all that lies at one index of the
// dimensions before the growing axis, and each has room after it.
//
// A cache that is handed out is a view of the start of each row. If it comes back, and nobody has
// appended to it yet, the rows are extended where they lie. That changes no view.
//
// A cache that is written in the middle alternates between two buffers instead. Once the caller
// has dropped the older one, that catches up on the one step that it missed.
#include "hone/runtime/model.h"

namespace hone {

/// Uninitialised, and aligned to a cache line. Throws `std::bad_alloc`.
std::shared_ptr<std::byte> allocate_aligned(int64_t bytes);

/// The memory in which a caller's tensors lie: the host's, or that of the model's GPU.
struct CallerMemory {
  /// Null for a model that runs on the CPU.
  Device* queue = nullptr;
  bool on_device = false;

  [[nodiscard]] std::shared_ptr<std::byte> allocate(int64_t bytes) const;
  /// From either kind of memory into this.
  void copy(std::byte* to, Location from, const Rows& rows) const;
};

/// What takes a tensor that has gaps to memory without them.
Rows rows_without_gaps(const TensorView& tensor);

/// Whether `tensor` has no gaps but after the rows that start at `axis`.
bool has_rows_from(const TensorView& tensor, size_t axis);

/// What takes such a tensor to memory that is `room` long along the axis.
Rows rows_of_cache(const TensorView& past, size_t axis, int64_t room);

struct GrownCache {
  std::shared_ptr<std::byte> memory;
  int64_t room = 0;
};

/// A range of positions along the growing axis, or of bytes in a row.
struct Stretch {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Memory for `length` positions along the axis, that starts with `past`. The caller may change
/// those that are `written`, which include all beyond the end of `past`.
GrownCache grow_cache(const TensorView& past, size_t axis, int64_t length, Stretch written,
                      const CallerMemory& place);

}  // namespace hone
