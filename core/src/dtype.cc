#include <array>

#include "hone/array.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

struct Description {
  std::string_view name;
  int64_t bytes;
};

// In the order of DType.
constexpr std::array<Description, 13> descriptions{{
    {"bool", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"u8", 1},
    {"u16", 2},
    {"u32", 4},
    {"u64", 8},
    {"f16", 2},
    {"f32", 4},
    {"f64", 8},
    {"index", 8},
}};

}  // namespace

int64_t size_of(DType type) { return descriptions.at(static_cast<size_t>(type)).bytes; }

std::string_view to_string(DType type) { return descriptions.at(static_cast<size_t>(type)).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < descriptions.size(); ++i) {
    if (descriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace hone
