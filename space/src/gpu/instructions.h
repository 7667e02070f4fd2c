#pragma once
// Which rows of the target's table a product's steps name.
#include <optional>

#include "gpu/product_tiles.h"

namespace hone {

/// Decides how much of the target's table the other decisions may draw on. They prefer all of that.
GpuInstructions choose_instructions(Schedule& schedule, const Target& target);

/// Whether `unit` has an instruction for the product `core`, once its factors are cached.
bool suits_unit(const Target& target, const Stage& core, GpuInstructions unit);
/// Decides among the `allowed` units that suit all of `products`. The decision is named after the
/// first.
GpuInstructions choose_unit(Schedule& schedule, const Target& target,
                            const std::vector<Stage>& products, GpuInstructions allowed);

/// A factor as the instructions of a product find it.
struct FactorPlace {
  std::string stage;
  bool in_registers = false;
  /// Whether its rows run across the sum, and not along it.
  bool is_transposed = false;
};

/// For `loop`, a step of the sum of `core`. `factors` are those of the rows and of the columns.
Tensorize on_tensor_cores(const Target& target, const Stage& core,
                          const std::array<FactorPlace, 2>& factors, const ProductTiles& tiles,
                          const LoopRef& loop);

/// For `loop`, along which each of four threads combines the partial results of all four.
Tensorize by_shuffles(const Target& target, const Stage& total, const LoopRef& loop);

/// For `loop`, which takes `lanes` elements along the last axis of `copy`. None unless an
/// instruction can fetch them all at once.
std::optional<Tensorize> as_direct_copy(const ScheduleState& state, const Target& target,
                                        const Stage& copy, int64_t lanes, const LoopRef& loop);

}  // namespace hone
