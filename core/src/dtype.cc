
#include "hone/array.h"
#include "hone/core/scalar.h"

namespace hone {

std::string_view to_string(DType type) { return type_infos.at(static_cast<size_t>(type)).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < type_infos.size(); ++i) {
    if (type_infos[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace hone
