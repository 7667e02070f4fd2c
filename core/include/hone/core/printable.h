#pragma once
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "hone/array.h"

namespace hone {

/// Set this to true for a type to let fmt print it through its `to_string`.
template <class T>
inline constexpr bool printable = false;
template <>
inline constexpr bool printable<DType> = true;

}  // namespace hone

template <class T>
struct fmt::formatter<T, char, std::enable_if_t<hone::printable<T>>>
    : fmt::formatter<std::string_view> {
  auto format(const T& value, format_context& context) const {
    return formatter<std::string_view>::format(to_string(value), context);
  }
};
