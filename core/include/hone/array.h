#pragma once
// Element types, and tensors that have contents.
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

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

/// One element's value: a double for the float types, else an integer (a U64 by its bits).
/// Where it is given for another type, floats are rounded to nearest and integers wrap; a float
/// becomes an integer by truncation, saturating, with NaN as 0.
using Scalar = std::variant<int64_t, double>;

double to_double(Scalar value);

/// A dense, row-major tensor in host memory.
struct Array {
  DType type = DType::F32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  static Array zeros(DType type, std::vector<int64_t> shape);

  /// The number of elements.
  [[nodiscard]] int64_t size() const { return std::ssize(bytes) / size_of(type); }
  [[nodiscard]] Scalar get(int64_t element) const;
  void set(int64_t element, Scalar value);

  bool operator==(const Array&) const = default;
};

}  // namespace hone
