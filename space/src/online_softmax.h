#pragma once
// The decisions about online softmax that CPUs and GPUs have in common.
#include <vector>

#include "groups.h"
#include "hone/target/gpu_facts.h"

namespace hone {

/// Rewrites each attention for which that is chosen.
std::vector<OnlineSoftmaxStages> choose_online_softmax(
    Schedule& schedule, const Sizer& size, GpuInstructions allowed = GpuInstructions::Plain);

/// The one of `rewritten` whose running tuples `group` computes; null if there is none.
const OnlineSoftmaxStages* running_in(const Group& group,
                                      const std::vector<OnlineSoftmaxStages>& rewritten);

/// The axes of the running tuples, by position.
struct AttentionAxes {
  AttentionAxes(const ScheduleState& state, const OnlineSoftmaxStages& stages);

  /// What one task or GPU block takes: `queries` of one head, and whole columns, which are 0.
  [[nodiscard]] std::vector<int64_t> task(int64_t queries) const;

  std::vector<bool> is_column;
  /// The longest along which the keys stay the same.
  std::optional<size_t> query;
};

}  // namespace hone
