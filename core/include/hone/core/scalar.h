#pragma once
#include <cstddef>
#include <optional>
#include <string_view>

#include "hone/array.h"

namespace hone {

std::optional<DType> parse_dtype(std::string_view name);

/// The value that `type` would hold.
Scalar fit(Scalar value, DType type);

/// Reads and writes one element, at any alignment. Writing applies `fit`.
Scalar read_scalar(const std::byte* address, DType type);
void write_scalar(std::byte* address, DType type, Scalar value);

}  // namespace hone
