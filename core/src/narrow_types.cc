#include "hone/core/narrow_types.h"

#include "hone/core/scalar.h"

namespace hone {
namespace {

constexpr std::byte low_half{0x0f};

/// Where in its byte a 4-bit element begins.
int first_bit(auto element) { return element % 2 == 0 ? 0 : 4; }

}  // namespace

Scalar read_element(const std::byte* data, DType type, int64_t element) {
  if (!is_nibble(type)) return read_scalar(data + element * size_of(type), type);
  const std::byte nibble = data[element / 2] >> first_bit(element);
  return read_scalar(&nibble, type);
}

void write_element(std::byte* data, DType type, int64_t element, Scalar value) {
  if (!is_nibble(type)) return write_scalar(data + element * size_of(type), type, value);
  std::byte nibble{};
  write_scalar(&nibble, type, value);
  std::byte& pair = data[element / 2];
  pair = (pair & ~(low_half << first_bit(element))) | nibble << first_bit(element);
}

std::vector<std::byte> pack_nibbles(std::span<const std::byte> unpacked) {
  std::vector<std::byte> packed((unpacked.size() + 1) / 2);
  for (size_t i = 0; i < unpacked.size(); ++i) {
    packed[i / 2] |= (unpacked[i] & low_half) << first_bit(i);
  }
  return packed;
}

void unpack_nibbles(const std::byte* packed, std::span<std::byte> unpacked) {
  for (size_t i = 0; i < unpacked.size(); ++i) {
    unpacked[i] = packed[i / 2] >> first_bit(i) & low_half;
  }
}

}  // namespace hone
