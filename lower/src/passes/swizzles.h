#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Moves each element of a flat, swizzled allocation to where it lies.
///   a[i * 64 + j]   ->   a[i * 64 + bitxor(j / 8, i % 8) * 8 + j % 8]     for halves, by 128 bytes
[[nodiscard]] Stmt apply_swizzles(const Stmt& body);

}  // namespace hone
