#pragma once
// The decisions that shape a group's loops. Axes are named by their position in the group's shape.
#include <optional>
#include <vector>

#include "analysis.h"
#include "hone/cost_model/estimates.h"

namespace hone {

/// So few rows of a product wait for the operand that they share, and not for arithmetic.
inline constexpr int64_t most_sharing_rows = 8;
/// How far ahead the rows of such an operand are asked for.
inline constexpr int64_t rows_ahead = 16;

/// Which axis fills the lanes of a vector.
struct VectorAxis {
  size_t position = 0;
  bool reduces = false;  // then `position` counts among the reduced axes
};

struct Tiles {
  size_t vector_axis = 0;
  int64_t lanes = 1;
  /// Along each axis, the elements that are held in registers at once.
  std::vector<int64_t> registers;
  /// Along each axis, the elements of one task: a multiple of `registers`.
  std::vector<int64_t> task;
  /// The axes from the outermost, among tasks and among the register tiles of a task.
  std::vector<size_t> task_order, tile_order;
  /// The columns of a panel of weights, if all bands of sizes share their layout. It divides those
  /// of a register tile.
  std::optional<int64_t> shared_panel;
  /// How many terms all the register tiles of a task take in turn, if the rule has decided that.
  std::optional<int64_t> block;
  /// Whether each task dequantises one register tile's columns of the weights, for all its rows.
  bool dequantizes_panels = false;
};

/// The axis along which the most lanes are used and the fewest loads gather. None for a scalar.
std::optional<VectorAxis> choose_vector_axis(Schedule& schedule, const Sizer& size,
                                             const Group& group);

RegisterTileEstimate tile_estimate(const Sizer& size, const Stage& core, size_t vector_axis);

/// Whether one operand is loaded as vectors and another is broadcast over them, as in a product.
bool is_contraction(const Stage& stage, const Var& vector_axis);

/// Whether `load` could be read from a packed copy in which `vector_axis` is contiguous.
bool is_packable(const Stage& stage, const Load& load, const Var& vector_axis);

/// With `tasks` false, the group already runs inside another's task, and is one task itself.
Tiles choose_tiles(Schedule& schedule, const Sizer& size, const Group& group, size_t vector_axis,
                   bool tasks);

/// The extents of a task of a group whose axes are all free for it. They are cut in `order`.
std::vector<int64_t> choose_row_tasks(Schedule& schedule, const Sizer& size, const Group& group,
                                      const std::vector<size_t>& order);

}  // namespace hone
