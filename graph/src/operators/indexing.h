#pragma once
#include "operators/operator.h"

namespace hone {

/// Refuses a tensor that cannot hold indices.
void require_indices(const Tensor& indices);

/// The position in [0, extent) that an integer names, where a negative one counts from the end.
/// Any other value makes the kernel fail.
Expr checked_position(const Expr& index, const Expr& extent);
/// Reads `x` at `place`, whose checks are made even on the unit dimensions that passes drop.
Expr checked_load(const Tensor& x, const Indices& place);

}  // namespace hone
