#pragma once
#include <string_view>

namespace hone {

/// Whether JSON nests further than any of Hone's formats. Printing or copying it recurses, so such
/// text must not be parsed.
inline bool is_nested_too_deeply(std::string_view json) {
  constexpr int deepest = 32;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth <= deepest; ++i) {
    const char letter = json[i];
    if (letter == '"') in_string = !in_string;
    if (letter == '\\') ++i;
    if (!in_string && (letter == '[' || letter == '{')) ++depth;
    if (!in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth > deepest;
}

}  // namespace hone
