#include "hone/core/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"

namespace hone {
namespace {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// Calls `function` with a value of the C++ type that stores `type`.
template <class Function>
auto with_storage(DType type, const Function& function) {
  switch (type) {
    case DType::I8: return function(int8_t{});
    case DType::I16: return function(int16_t{});
    case DType::I32: return function(int32_t{});
    case DType::I64:
    case DType::Index: return function(int64_t{});
    case DType::Bool:
    case DType::U8: return function(uint8_t{});
    case DType::U16: return function(uint16_t{});
    case DType::U32: return function(uint32_t{});
    case DType::U64: return function(uint64_t{});
    case DType::F16: return function(Half{});
    case DType::TF32:
    case DType::F32: return function(float{});
    case DType::F64: return function(double{});
    default: break;
  }
  fail<Bug>("unknown element type");
}

template <class T>
T convert(int64_t value) {
  return static_cast<T>(value);
}

template <class T>
T convert(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(value);
}

/// The bits of the nearest float whose last `dropped` are zero. Rounding to a float first could
/// make a tie where there was none, so an inexact float is replaced by its neighbour with an odd
/// last bit.
template <class Number>
uint32_t coarsened(Number value, int dropped) {
  const auto single = static_cast<float>(value);
  if (std::isnan(single)) return 0x7fc00000;
  auto bits = std::bit_cast<uint32_t>(single);
  if (const auto back = convert<Number>(double{single}); back != value) {
    const bool overshoots = value < 0 ? back < value : back > value;
    bits = (overshoots ? bits - 1 : bits) | 1;
  }
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
}

int64_t least_nibble(DType type) { return is_unsigned(type) ? 0 : -8; }

std::byte to_nibble(Scalar value, DType type) {
  if (const auto* real = std::get_if<double>(&value)) {
    value = std::clamp(convert<int64_t>(*real), least_nibble(type), least_nibble(type) + 15);
  }
  return static_cast<std::byte>(std::get<int64_t>(value) & 15);
}

}  // namespace

Scalar fit(Scalar value, DType type) {
  std::array<std::byte, sizeof(int64_t)> stored{};
  write_scalar(stored.data(), type, value);
  return read_scalar(stored.data(), type);
}

Scalar read_scalar(const std::byte* address, DType type) {
  if (type == DType::Bool) return int64_t{*address != std::byte{0} ? 1 : 0};
  if (is_nibble(type)) {
    return ((std::to_integer<int64_t>(*address) - least_nibble(type)) & 15) + least_nibble(type);
  }
  if (type == DType::BF16) {
    const auto bits = static_cast<uint32_t>(std::get<int64_t>(read_scalar(address, DType::U16)));
    return double{std::bit_cast<float>(bits << 16)};
  }
  return with_storage(type, [&]<class T>(T stored) -> Scalar {
    std::memcpy(&stored, address, sizeof stored);
    return static_cast<std::conditional_t<std::is_integral_v<T>, int64_t, double>>(stored);
  });
}

void write_scalar(std::byte* address, DType type, Scalar value) {
  if (is_nibble(type)) {
    *address = to_nibble(value, type);
    return;
  }
  if (const int dropped = dropped_bits(type); dropped > 0) {
    const int64_t bits = std::visit([&](auto number) { return coarsened(number, dropped); }, value);
    return is_half(type) ? write_scalar(address, DType::U16, bits >> 16)
                         : write_scalar(address, DType::U32, bits);
  }
  if (type == DType::Bool) value = int64_t{to_double(value) != 0 ? 1 : 0};
  with_storage(type, [&]<class T>(T stored) {
    stored = std::visit([](auto number) { return convert<T>(number); }, value);
    std::memcpy(address, &stored, sizeof stored);
  });
}

double to_double(Scalar value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

}  // namespace hone
