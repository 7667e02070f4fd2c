#pragma once
// The types that are stored in fewer bits than they are computed in.
#include <span>

#include "hone/array.h"

namespace hone {

/// F16 or BF16.
constexpr bool is_half(DType type) { return is_float(type) && bits_of(type) == 16; }
/// Those, or TF32. Each operation on one is done in F32, and rounded back.
constexpr bool is_coarse(DType type) { return is_half(type) || type == DType::TF32; }
/// BF16 and TF32 are an F32 without this many of its last bits. 0 for any other type.
constexpr int dropped_bits(DType type) {
  return type == DType::BF16 ? 16 : type == DType::TF32 ? 13 : 0;
}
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
