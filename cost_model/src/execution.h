#pragma once
#include "bindings.h"
#include "hone/cost_model/features.h"
#include "survey.h"

namespace hone {

/// The traits of `body`, and every event but the cache misses.
Features count_execution(const Stmt& body, const Bindings& sizes, const Survey& survey,
                         const Target& target);

}  // namespace hone
