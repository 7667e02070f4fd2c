#pragma once
// The types that are stored in fewer bits than they are computed in.
#include <span>

#include "hone/array.h"

namespace hone {

/// F16 or BF16. Each operation on one is done in F32, and rounded back.
constexpr bool is_half(DType type) { return is_float(type) && bits_of(type) == 16; }
/// I4 or U4, of which two share a byte.
constexpr bool is_nibble(DType type) { return bits_of(type) == 4; }

/// Reads and writes one element of the dense tensor at `data`. Writing leaves its neighbours alone.
Scalar read_element(const std::byte* data, DType type, int64_t element);
void write_element(std::byte* data, DType type, int64_t element, Scalar value);

/// NumPy gives each 4-bit element the low half of a byte of its own. These convert from and to
/// that.
std::vector<std::byte> pack_nibbles(std::span<const std::byte> unpacked);
void unpack_nibbles(const std::byte* packed, std::span<std::byte> unpacked);

}  // namespace hone
