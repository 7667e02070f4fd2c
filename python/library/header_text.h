#pragma once
// The library's public headers, from which Python's docstrings and enumerations are taken.
#include <string>
#include <string_view>
#include <vector>

namespace hone::python {

/// The comment above the first line that has `declaration`. It lasts as long as the process.
const char* comment_on(std::string_view declaration);
const char* comment_on_type(std::string_view name);

struct Enumerator {
  std::string name;  // as Python spells it: L1_MISS
  std::string comment;
};
/// In order, without a last `Count`.
std::vector<Enumerator> enumerators_of(std::string_view name);

}  // namespace hone::python
