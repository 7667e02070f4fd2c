#pragma once
#include <map>
#include <optional>

#include "hone/ir/stmt.h"

namespace hone {

/// The lanes of the vector that runs a vectorized loop: a power of two, at least its extent.
int64_t vector_width(const Var& lane);

/// For each element offset at which a register starts, its lanes.
using RegisterFile = std::map<int64_t, int64_t>;

/// How a flattened allocation divides into registers. It does if every access is to a whole one,
/// at a constant offset.
std::optional<RegisterFile> divide_into_registers(const Allocate& scope);

}  // namespace hone
