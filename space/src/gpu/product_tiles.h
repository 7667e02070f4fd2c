#pragma once
// The shape of a product, and how large its tiles are.
#include <array>
#include <optional>

#include "gpu/rules.h"

namespace hone {

/// How much of each operand, along the sum, one step on tensor cores takes.
inline constexpr int64_t warp_product_bytes = 32;

/// The rows or the columns of a product: the axes that only one factor moves with.
struct ProductSide {
  /// 0 or 1.
  int64_t factor = 0;
  /// The positions of the last one or two. Any others are not tiled.
  std::vector<size_t> axes;
  /// Each warp is 8 lanes down by 4 across.
  int64_t lanes = 1;
  int64_t warps = 1;
  /// The sums of one thread, and how many of those are neighbours.
  int64_t registers = 1;
  int64_t neighbours = 1;

  [[nodiscard]] int64_t tile() const { return warps * lanes * registers; }
};

struct ProductTiles {
  ProductSide rows, columns;
  GpuInstructions unit = GpuInstructions::Plain;
  /// Of a block, along each axis and then each reduced axis.
  std::vector<int64_t> shape;
  /// The reduced axis that is innermost.
  size_t depth_axis = 0;

  [[nodiscard]] bool on_tensor_cores() const { return unit != GpuInstructions::Plain; }
  [[nodiscard]] int64_t threads() const {
    return rows.warps * rows.lanes * columns.warps * columns.lanes;
  }
};

/// A factor of a sum of products, as it is stored.
Expr factor_of(const Stage& core, int64_t factor);

/// The factor, 0 or 1, that moves along the columns: the side along which the result lies in
/// memory.
int64_t column_factor(const Sizer& size, const Group& group);

/// Whether an earlier product could be computed in the blocks of `group`, as attention's first is.
bool hosts_product(const ScheduleState& state, const Sizer& size, const Group& group);

/// `size` is narrowed to the group's `part`, if it has one. Each thread has at least `run` columns.
ProductTiles choose_product_tiles(Schedule& schedule, const Sizer& size, const Group& group,
                                  const std::optional<BlockPart>& part, GpuInstructions unit,
                                  int64_t run);

}  // namespace hone
