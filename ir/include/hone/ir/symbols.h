#pragma once
#include <string>

#include "hone/expr.h"

namespace hone {

/// A symbol of a model, which takes any value in `range`. Those of a workload are at least 1.
Var symbol_within(std::string name, Interval range);

}  // namespace hone
