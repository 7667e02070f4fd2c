#pragma once
// What sm_90a adds, by the definitions in the PTX manual and in cuda.h.
#include <map>
#include <optional>

#include "ptx.h"

namespace emulation {

/// A block's shared memory, from address 0. Threads use one copy, and warpgroups' products the
/// other, which sees what threads have written only after a fence.
struct SharedMemory {
  std::byte* of_threads;
  std::byte* of_products;
  size_t bytes;

  /// Throws unless that many bytes lie at `address`.
  void check(size_t address, size_t count) const;
};

/// The shared address of the element in `row` and `column` of a tile, whose elements have `size`
/// bytes. The columns run along the sum.
size_t address_in_tile(uint64_t descriptor, int row, int column, int size, bool is_transposed);

/// One warp's part of a `wgmma`. It reads shared memory and the sums when it completes.
class PendingProduct {
 public:
  /// Without a fence before it, the sums that it starts from are undefined.
  PendingProduct(const Warp& warp, int first_row, bool is_fenced);
  void complete(const SharedMemory& shared) const;

 private:
  int n_ = 0, k_ = 0, first_row_;
  bool is_fenced_, is_transposed_ = false;
  hone::DType sum_, left_, right_;
  std::array<std::vector<std::byte*>, lanes> sums_;
  std::optional<Matrix> left_in_registers_;
  uint64_t left_tile_ = 0, right_tile_ = 0;
};

/// What the driver's stand-in puts in a `CUtensorMap`.
struct TensorMap {
  const std::byte* address;
  int element_bytes, rank, columns, rows;
  std::array<int64_t, 4> extents, strides;  // the strides in bytes
  bool has_pixels;
  std::array<int, 2> lower, upper, steps;
};

/// A block's `mbarrier`s, and the bulk copies that they count. Those land as late as they may.
class Barriers {
 public:
  explicit Barriers(const SharedMemory& shared) : shared_(shared) {}

  void clear() { barriers_.clear(); }
  /// Runs anything but a wait. Returns false for an instruction that is not its own.
  bool execute(const Instruction& instruction);
  [[nodiscard]] bool has_passed(uint32_t address, int parity) const;
  /// Returns whether any copy was under way.
  bool land_copies(uint32_t address);

 private:
  struct Copy {
    uint32_t to;
    TensorMap map;
    std::array<int, 4> corner;
    std::array<int, 2> taps;
  };
  struct Barrier {
    int arrivals = 0, missing = 0;
    int64_t bytes = 0;
    int parity = 0;
    std::vector<Copy> copies;

    void advance_if_complete();
  };

  Barrier& at(uint32_t address);
  void start_copy(const Instruction& instruction);
  void land(const Copy& copy) const;

  const SharedMemory& shared_;
  std::map<uint32_t, Barrier> barriers_;
};

}  // namespace emulation
