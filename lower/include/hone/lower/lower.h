#pragma once
#include <optional>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/schedule/state.h"

namespace hone {

/// A scheduled workload as loops. Both functions take the workload's operands, then its results,
/// then `prepared`.
struct LoweredKernel {
  LoopNest run;
  /// Fills `prepared` from the layout-free operands, once, before any run. It uses no symbol.
  std::optional<LoopNest> prepare;
  std::vector<Tensor> prepared;
  /// The positions of the operands that `prepare` reads.
  std::vector<int> rewritten;
};

/// Builds the loops, and infers which part of each stage is needed where it is computed.
/// Refuses a schedule whose steps, each valid alone, do not fit together.
[[nodiscard]] LoweredKernel lower(const Schedule& schedule);
/// The same, even if the work grows faster with a symbol than that of the formulas.
[[nodiscard]] LoweredKernel lower_at_any_cost(const Schedule& schedule);
/// As `lower`, but a refusal shows the loops, for whoever wrote the steps.
[[nodiscard]] LoweredKernel lower_or_explain(const Schedule& schedule);

std::string to_string(const LoweredKernel& kernel);

}  // namespace hone
