// The parts of a manifest's JSON that a program shares with the rest.
#pragma once
#include <nlohmann/json.hpp>

#include "hone/core/fail.h"
#include "hone/runtime/program.h"

namespace hone {

using Json = nlohmann::json;

/// `names` are in the order of the enumeration.
template <class Enum>
Enum parse_name(std::span<const std::string_view> names, const Json& json) {
  const auto name = json.get<std::string>();
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) fail("the manifest has the unknown word '{}'", name);
  return static_cast<Enum>(found - names.begin());
}

void to_json(Json& json, const SizeFormula& formula);
void from_json(const Json& json, SizeFormula& formula);
void to_json(Json& json, DType type);
void from_json(const Json& json, DType& type);

namespace program {

void to_json(Json& json, Space space);
void from_json(const Json& json, Space& space);
void to_json(Json& json, const Step& step);
void from_json(const Json& json, Step& step);

}  // namespace program
}  // namespace hone
