#pragma once
#include <nlohmann/json.hpp>
#include <string>

#include "commands.h"
#include "hone/database/record.h"

namespace hone {

using Json = nlohmann::ordered_json;

/// Names come from models and paths from users, so neither need be UTF-8.
inline Report make_report(std::string text, const Json& json) {
  return {std::move(text), json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

inline Json to_json(const std::optional<Speedup>& speedup) {
  if (!speedup) return nullptr;
  return {{"median", speedup->median}, {"low", speedup->low}, {"high", speedup->high}};
}

}  // namespace hone
