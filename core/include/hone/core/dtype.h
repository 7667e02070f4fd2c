#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

#include "hone/core/printable.h"

namespace hone {

/// An element type. `Index` is for extents and subscripts alone: a 64-bit integer that is assumed
/// never to overflow and whose division rounds down. The other integers wrap and truncate.
enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, Index };

constexpr bool is_float(DType type) { return type >= DType::F16 && type <= DType::F64; }
constexpr bool is_unsigned(DType type) {
  return type == DType::Bool || (type >= DType::U8 && type <= DType::U64);
}

/// Bytes in memory; a Bool takes one.
int64_t size_of(DType type);

/// "bool", "i8", "f32", ...
std::string_view to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);

template <>
inline constexpr bool printable<DType> = true;

}  // namespace hone
