#include "variance_rule.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/schedule/variance.h"

namespace hone {
namespace {

/// The length of about `count` blocks: one that divides `extent`, if any is near.
int64_t block_within(int64_t extent, int64_t count) {
  const int64_t longest = ceil_div(extent, count);
  for (int64_t block = longest; 2 * block > longest; --block) {
    if (extent % block == 0) return block;
  }
  return longest;
}

}  // namespace

MomentTasks choose_one_pass_variance(Schedule& schedule, const Sizer& size) {
  MomentTasks tasks;
  for (const Stage& stage : schedule.stages()) {
    const std::optional<Variance> variance = match_variance(schedule.state(), stage);
    if (!variance || loads_in(variance->element).empty()) continue;
    const Load element = loads_in(variance->element).front();
    const auto stride = [&](const Var& axis) { return size.stride(element, axis).value_or(0); };
    const Var& cut = stage.reduced.front();
    // Rows that are interleaved in memory, as the channels of an image are, share a task.
    std::vector<int64_t> task{1};
    double bytes = size.volume(stage.reduced) * static_cast<double>(size_of(element.tensor.type()));
    for (const Var& axis : stage.axes) {
      task.push_back(stride(axis) < stride(cut) ? 0 : 1);
      if (task.back() == 0) bytes *= static_cast<double>(size.extent(axis));
    }
    const auto cache = static_cast<double>(size.target().l2_bytes);
    if (bytes <= cache || !schedule.sample_flag(decision_of(stage, "one_pass"), true)) continue;
    const int64_t block = block_within(size.extent(cut), std::llround(8 * bytes / cache));
    tasks.emplace(schedule.apply(OnePassVariance{stage.tensor.name(), block}), task);
  }
  return tasks;
}

TaskLoop schedule_moments(Schedule& schedule, const Sizer& size, const Stage& moments,
                          const std::vector<int64_t>& task) {
  Loops outer;
  Loops inner;
  for (size_t axis = 0; axis < task.size(); ++axis)
    (task[axis] == 0 ? inner : outer).push_back(loop_of(moments, moments.axes[axis]));
  schedule.apply(Reorder{joined({outer, inner})});
  return parallelise(schedule, size, moments, outer, task);
}

}  // namespace hone
