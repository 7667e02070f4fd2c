#pragma once
// Walking what HONE_FIELDS lists.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

namespace hone {

template <class Primitive>
constexpr size_t required_fields() {
  if constexpr (requires { Primitive::required_fields; }) return Primitive::required_fields;
  return SIZE_MAX;
}

/// Calls `function(name, field, is_required)` on each field of a primitive.
template <class Primitive, class Function>
void for_each_field(Primitive& step, const Function& function) {
  std::string_view names = Primitive::field_names;
  const auto next_name = [&] {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(names.size(), name.size() + 2));
    return std::string(name);
  };
  size_t position = 0;
  std::apply(
      [&](auto&... fields) {
        (function(next_name(), fields, position++ < required_fields<Primitive>()), ...);
      },
      step.fields());
}

}  // namespace hone
