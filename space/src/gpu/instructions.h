#pragma once
// Which rows of the target's table a product's steps name.
#include <optional>

#include "gpu/product_tiles.h"

namespace hone {

/// Whether a warp has an instruction for the product `core`, once its factors are cached.
bool suits_tensor_cores(const Target& target, const Stage& core);

/// For `loop`, a step of the sum of `core`, whose factors are cached in `row_factor` and another.
Tensorize on_tensor_cores(const Target& target, const Stage& core, const std::string& row_factor,
                          const ProductTiles& tiles, const LoopRef& loop);

/// For `loop`, which takes `lanes` elements along the last axis of `copy`. None unless an
/// instruction can fetch them all at once.
std::optional<Tensorize> as_direct_copy(const ScheduleState& state, const Target& target,
                                        const Stage& copy, int64_t lanes, const LoopRef& loop);

}  // namespace hone
