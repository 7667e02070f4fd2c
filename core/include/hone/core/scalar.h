#pragma once
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "hone/array.h"

namespace hone {

std::optional<DType> parse_dtype(std::string_view name);

/// Of a dense tensor. Throws `Error` for a shape that none can have.
int64_t byte_size(DType type, std::span<const int64_t> shape);
/// Those of a dense, row-major tensor, in elements.
std::vector<int64_t> strides_of(std::span<const int64_t> shape);

/// The value that `type` would hold.
Scalar fit(Scalar value, DType type);

/// Reads and writes one element, at any alignment. Writing applies `fit`.
Scalar read_scalar(const std::byte* address, DType type);
void write_scalar(std::byte* address, DType type, Scalar value);

}  // namespace hone
