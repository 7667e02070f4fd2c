#pragma once
#include "hone/runtime/manifest.h"

namespace hone {

/// Throws `Error` if the manifest refers to a symbol, a tensor, a call or a variant that it lacks.
void check_references(const Manifest& manifest);

}  // namespace hone
