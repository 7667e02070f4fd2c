#pragma once
#include <vector>

#include "hone/array.h"
#include "hone/runtime/manifest.h"

namespace hone {

/// Seeded inputs for these values of the symbols: floats in [-1, 1) and integers 0 or 1, which suit
/// indices and masks alike. Each row of integers starts with 1, so that no mask hides a whole
/// sequence.
std::vector<Array> made_up_inputs(const Manifest& manifest, const std::vector<int64_t>& symbols);

}  // namespace hone
