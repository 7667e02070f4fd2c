#include "hopper.h"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>

#include "hone/core/fail.h"
#include "hone/core/scalar.h"

namespace emulation {
namespace {

using hone::fail;

constexpr int row_bytes = 128;

/// "The 128-byte swizzling mode": bits 7 to 9 of an address flip bits 4 to 6.
size_t swizzle(size_t address) { return address ^ (address >> 7 & 7) << 4; }

}  // namespace

void SharedMemory::check(size_t address, size_t count) const {
  if (address + count > bytes) fail("the address {} is not in shared memory", address);
}

// "Matrix Descriptor Format", and the canonical layouts under "Strides".
size_t address_in_tile(uint64_t descriptor, int row, int column, int size, bool is_transposed) {
  const auto field = [&](int first_bit) { return (descriptor >> first_bit & 0x3fff) << 4; };
  const size_t leading = field(16);
  const size_t stride = field(32);
  if (descriptor >> 62 != 1 || (descriptor >> 49 & 7) != 0)
    fail("only tiles with the 128-byte swizzle are emulated");
  if (!is_transposed)
    return swizzle(field(0) + row / 8 * stride + row % 8 * row_bytes + column * size);
  const int across = row * size;
  return swizzle(field(0) + across / row_bytes * leading + column / 8 * stride +
                 column % 8 * row_bytes + across % row_bytes);
}

// wgmma.mma_async.sync.aligned.SHAPE.D.A.B d, a, b, scale-d[, scale-a, scale-b[, trans-a], trans-b]
PendingProduct::PendingProduct(const Warp& warp, int first_row, bool is_fenced)
    : first_row_(first_row),
      is_fenced_(is_fenced),
      sum_(type_named(warp[0]->parts().at(5))),
      left_(type_named(warp[0]->parts().at(6))),
      right_(type_named(warp[0]->parts().at(7))) {
  const Instruction& first = *warp[0];
  if (std::sscanf(first.parts()[4].c_str(), "m64n%dk%d", &n_, &k_) != 2)
    fail("{} has no shape", first.opcode);
  const int count = n_ / 2;
  const bool is_in_registers = first.operands.at(count).size == 4;
  std::vector<int> usual(hone::is_float(left_) ? 3 : 1, 1);
  if (hone::size_of(left_) == 2) {
    is_transposed_ = first.literals.back() == 1;
    if (!is_in_registers) usual.push_back(0);
    usual.push_back(is_transposed_ ? 1 : 0);
  }
  if (first.literals != usual || k_ * hone::size_of(left_) != 32 ||
      std::ssize(first.operands) != count + (is_in_registers ? 5 : 2))
    fail("{} is malformed", first.opcode);

  if (is_in_registers) left_in_registers_ = left_factor(warp, count, left_, k_);
  const auto tiles_of = [&](const Instruction& own) {
    return std::pair(is_in_registers ? 0 : own.at<uint64_t>(count),
                     own.at<uint64_t>(own.operands.size() - 1));
  };
  std::tie(left_tile_, right_tile_) = tiles_of(first);
  for (int lane = 0; lane < lanes; ++lane) {
    if (tiles_of(*warp[lane]) != tiles_of(first))
      fail("the lanes of {} name different tiles", first.opcode);
    for (int i = 0; i < count; ++i)
      sums_[lane].push_back(reinterpret_cast<std::byte*>(&warp[lane]->at<uint32_t>(i)));
  }
}

void PendingProduct::complete(const SharedMemory& shared) const {
  const auto read_tile = [&](uint64_t tile, hone::DType type, int first, int rows,
                             bool is_transposed) {
    const auto size = static_cast<int>(hone::size_of(type));
    std::vector<std::array<double, 32>> values(rows);
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < k_; ++k) {
        const size_t address = address_in_tile(tile, first + row, k, size, is_transposed);
        shared.check(address, size);
        values[row][k] = hone::to_double(hone::read_scalar(shared.of_products + address, type));
      }
    }
    return values;
  };
  const auto left = left_in_registers_
                        ? std::vector(left_in_registers_->begin(), left_in_registers_->end())
                        : read_tile(left_tile_, left_, first_row_, 16, false);
  const auto right = read_tile(right_tile_, right_, 0, n_, is_transposed_);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < n_ / 2; ++i) {
      const auto [row, column] = place_of_sum(lane, i);
      double total = is_fenced_ ? hone::to_double(hone::read_scalar(sums_[lane][i], sum_)) : NAN;
      for (int k = 0; k < k_; ++k) total += left[row][k] * right[column][k];
      hone::write_scalar(sums_[lane][i], sum_, total);
    }
  }
}

void Barriers::Barrier::advance_if_complete() {
  if (missing < 0) fail("more threads arrive at a barrier than it counts");
  if (missing > 0 || bytes != 0) return;
  missing = arrivals;
  parity ^= 1;
}

Barriers::Barrier& Barriers::at(uint32_t address) {
  if (!barriers_.contains(address)) fail("no barrier was initialised at {}", address);
  return barriers_.at(address);
}

bool Barriers::execute(const Instruction& instruction) {
  if (instruction.is("cp.async.bulk.tensor.")) {
    start_copy(instruction);
  } else if (instruction.is("mbarrier.init.")) {
    const auto address = instruction.at<uint32_t>(0);
    shared_.check(address, 8);
    if (address % 8 != 0) fail("a barrier is not aligned");
    barriers_[address] = {instruction.at<int>(1), instruction.at<int>(1)};
  } else if (instruction.is("mbarrier.arrive.")) {
    Barrier& barrier = at(instruction.at<uint32_t>(0));
    if (instruction.is("mbarrier.arrive.expect_tx.")) barrier.bytes += instruction.at<int>(1);
    --barrier.missing;
    barrier.advance_if_complete();
  } else {
    return false;
  }
  return true;
}

bool Barriers::has_passed(uint32_t address, int parity) const {
  return barriers_.contains(address) && barriers_.at(address).parity != parity;
}

// cp.async.bulk.tensor.RANK.shared::cluster.global[.im2col].mbarrier::complete_tx::bytes
//   [to], [map, {corner}], [barrier][, {taps}]
void Barriers::start_copy(const Instruction& instruction) {
  Copy copy{instruction.at<uint32_t>(0), *instruction.at<const TensorMap*>(1)};
  const int rank = copy.map.rank;
  if (instruction.parts().at(4) != fmt::format("{}d", rank) ||
      (instruction.parts().at(7) == "im2col") != copy.map.has_pixels)
    fail("{} does not suit its map", instruction.opcode);
  for (int dim = 0; dim < rank; ++dim) copy.corner.at(dim) = instruction.at<int>(2 + dim);
  for (int dim = 0; copy.map.has_pixels && dim < 2; ++dim)
    copy.taps.at(dim) = instruction.at<uint16_t>(3 + rank + dim);
  if (copy.to % (8 * row_bytes) != 0 || copy.corner[0] * copy.map.element_bytes % 16 != 0)
    fail("a box is not aligned");
  // From now on its place may be overwritten.
  const size_t bytes = copy.map.rows * row_bytes;
  shared_.check(copy.to, bytes);
  for (std::byte* memory : {shared_.of_threads, shared_.of_products})
    std::memset(memory + copy.to, 0xff, bytes);
  at(instruction.at<uint32_t>(2 + rank)).copies.push_back(copy);
}

bool Barriers::land_copies(uint32_t address) {
  Barrier& barrier = at(address);
  const std::vector<Copy> copies = std::exchange(barrier.copies, {});
  for (const Copy& copy : copies) {
    land(copy);
    barrier.bytes -= copy.map.rows * row_bytes;
    barrier.advance_if_complete();
  }
  return !copies.empty();
}

// In im2col mode, the corner walks through the bounding box, and the taps are added to it.
void Barriers::land(const Copy& copy) const {
  const TensorMap& map = copy.map;
  std::array<int, 4> corner = copy.corner;
  for (int row = 0; row < map.rows; ++row) {
    for (int column = 0; column < map.columns; ++column) {
      const std::array at{corner[0] + column, corner[1] + copy.taps[0], corner[2] + copy.taps[1],
                          corner[3]};
      const std::byte* from = map.address;
      bool is_inside = true;
      for (int dim = 0; dim < map.rank; ++dim) {
        is_inside = is_inside && 0 <= at.at(dim) && at.at(dim) < map.extents.at(dim);
        from += at.at(dim) * map.strides.at(dim);
      }
      static constexpr std::array<std::byte, 4> zeros{};
      const size_t to = swizzle(copy.to + row * row_bytes + column * map.element_bytes);
      for (std::byte* memory : {shared_.of_threads, shared_.of_products})
        std::memcpy(memory + to, is_inside ? from : zeros.data(), map.element_bytes);
    }
    int dim = 1;
    for (; map.has_pixels && dim < 3; ++dim) {
      corner.at(dim) += map.steps.at(dim - 1);
      if (corner.at(dim) < map.extents.at(dim) + map.upper.at(dim - 1)) break;
      corner.at(dim) = map.lower.at(dim - 1);
    }
    if (!map.has_pixels || dim == 3) ++corner.at(dim);
  }
}

}  // namespace emulation
