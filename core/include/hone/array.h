#pragma once
// Element types, and tensors that have contents.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

namespace hone {

/// An element type. Two of them belong to formulas alone:
/// - `Index`, for extents and subscripts, is a 64-bit integer that is assumed never to overflow and
///   whose division rounds down. The other integers wrap and truncate.
/// - `Tuple` is several values that are computed together.
///
/// `TF32`, which tensor cores multiply, is a float whose last 13 bits are zero.
// clang-format off
enum class DType : uint8_t {
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, Index, BF16, I4, U4, Tuple, TF32
};
// clang-format on

enum class TypeKind : uint8_t {
  Bool,
  Signed,
  Unsigned,
  Float,
  BrainFloat,
  Index,
  Tuple,
  TensorFloat
};

/// A type is a kind and a number of bits.
struct TypeInfo {
  std::string_view name;
  TypeKind kind;
  int bits;
};

/// In the order of `DType`.
inline constexpr auto type_infos = std::to_array<TypeInfo>({
    {"bool", TypeKind::Bool, 8},
    {"i8", TypeKind::Signed, 8},
    {"i16", TypeKind::Signed, 16},
    {"i32", TypeKind::Signed, 32},
    {"i64", TypeKind::Signed, 64},
    {"u8", TypeKind::Unsigned, 8},
    {"u16", TypeKind::Unsigned, 16},
    {"u32", TypeKind::Unsigned, 32},
    {"u64", TypeKind::Unsigned, 64},
    {"f16", TypeKind::Float, 16},
    {"f32", TypeKind::Float, 32},
    {"f64", TypeKind::Float, 64},
    {"index", TypeKind::Index, 64},
    {"bf16", TypeKind::BrainFloat, 16},
    {"i4", TypeKind::Signed, 4},
    {"u4", TypeKind::Unsigned, 4},
    {"tuple", TypeKind::Tuple, 0},
    {"tf32", TypeKind::TensorFloat, 32},
});

constexpr TypeKind kind_of(DType type) { return type_infos.at(static_cast<size_t>(type)).kind; }
constexpr int bits_of(DType type) { return type_infos.at(static_cast<size_t>(type)).bits; }
constexpr bool is_float(DType type) {
  return kind_of(type) == TypeKind::Float || kind_of(type) == TypeKind::BrainFloat ||
         kind_of(type) == TypeKind::TensorFloat;
}
constexpr bool is_unsigned(DType type) {
  return kind_of(type) == TypeKind::Bool || kind_of(type) == TypeKind::Unsigned;
}
/// The bytes that one element takes on its own. In a tensor, two of 4 bits share a byte.
constexpr int64_t size_of(DType type) { return (bits_of(type) + 7) / 8; }
/// The bytes that `elements` take side by side.
constexpr int64_t size_of(DType type, int64_t elements) {
  return bits_of(type) == 4 ? (elements + 1) / 2 : elements * size_of(type);
}
/// "bool", "i8", "f32", ...
std::string_view to_string(DType type);

/// One element's value: a double for the float types, else an integer (a U64 by its bits).
/// Where it is given for another type, floats are rounded to nearest and integers wrap; a float
/// becomes an integer by truncation, saturating, with NaN as 0.
using Scalar = std::variant<int64_t, double>;

double to_double(Scalar value);

/// A dense, row-major tensor in host memory. Of two 4-bit elements, the first is the low half.
struct Array {
  DType type = DType::F32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  static Array zeros(DType type, std::vector<int64_t> shape);

  /// The number of elements.
  [[nodiscard]] int64_t size() const;
  [[nodiscard]] Scalar get(int64_t element) const;
  void set(int64_t element, Scalar value);

  bool operator==(const Array&) const = default;
};

}  // namespace hone
