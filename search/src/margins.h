#pragma once
// How far rounding may take a right schedule from the formulas' values, element by element.
#include <unordered_map>
#include <vector>

#include "hone/ir/stage.h"

namespace hone {

struct Margins {
  /// The workload's stages, each followed by those that work out its margin.
  std::vector<Stage> stages;
  /// A tensor that is missing here is the same under every schedule.
  std::unordered_map<Tensor, Tensor> of;
};

/// A sum of floats may be off by a share of its terms' magnitudes, but is exact on whole numbers
/// unless Winograd may compute it. All other margins follow from those, to first order. One that is
/// infinite or NaN says that nothing is known.
Margins derive_margins(const Workload& workload);

}  // namespace hone
