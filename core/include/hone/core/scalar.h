#pragma once
#include <cstddef>
#include <cstdint>
#include <variant>

#include "hone/core/dtype.h"

namespace hone {

/// One element's value: a double for the float types, else an integer (a U64 by its bits).
using Scalar = std::variant<int64_t, double>;

/// The value that `type` would hold: floats are rounded to nearest and integers wrap. A float
/// becomes an integer by truncation, saturating, with NaN as 0.
Scalar fit(Scalar value, DType type);

/// Reads and writes one element, at any alignment. Writing applies `fit`.
Scalar read_scalar(const std::byte* address, DType type);
void write_scalar(std::byte* address, DType type, Scalar value);

double to_double(Scalar value);

}  // namespace hone
