// A model's symbols may be 0, or negative, but a workload's are at least 1. So a kernel is skipped
// when it has nothing to do, and its symbols stand for whatever is positive when it runs.
#pragma once
#include <vector>

#include "kernels/raw_workload.h"
#include "knowledge.h"

namespace hone {

struct PositiveWorkload {
  RawWorkload raw;
  /// For each of its symbols, in the model's.
  Substitution values;
  /// When it is to run.
  Expr when;
};

/// `raw` for the sizes at which none of its loops is empty; and then, if there are others at which
/// a result has elements, for those.
///   attention over past + n keys   ->   over n1 = past + n keys
///   a copy of past rows and n rows ->   of n1 - 1 rows and n0 rows
std::vector<PositiveWorkload> with_positive_symbols(RawWorkload raw, const Limits& limits);

}  // namespace hone
