#pragma once
// What `--precision` takes: the types to which the operands of products may be rounded.
#include <optional>
#include <string>
#include <vector>

#include "hone/array.h"

namespace hone {

std::vector<std::string> precision_names();
/// None for an empty name. Throws `UsageError` for an unknown one.
std::optional<DType> parse_precision(const std::string& name);
/// Empty for none.
std::string precision_name(std::optional<DType> type);

}  // namespace hone
