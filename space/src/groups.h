#pragma once
// Which stages are inlined, which form groups, and where a group may be computed.
#include <functional>
#include <set>
#include <vector>

#include "loops.h"

namespace hone {

/// How often a stage would evaluate one of its loads.
using LoadCount = std::function<double(const Stage& reader, const Load& load)>;

/// Inlines, by default, each stage that is cheaper to compute again for every read than to store.
void inline_stages(Schedule& schedule, const Sizer& size, const LoadCount& count);

/// For a `reader` that will read each element once: inlines what makes its inputs, if that is
/// little more than padding.
void inline_cheap_inputs(Schedule& schedule, const Stage& reader);

/// `head` with the largest reduction that only it reads, and only element by element.
Group group_of(const ScheduleState& state, const Sizer& size, const Stage& head);

/// Offers each group, from the last, to the rules of `first` and then to those of `own`, until one
/// takes it. A stage heads no group if `is_taken`, or if one of `first` has scheduled it.
void schedule_groups(Schedule& schedule, const Sizer& size, const std::vector<Rule>& first,
                     const std::vector<Rule>& own, bool (*is_taken)(const StageSchedule&));

/// The reductions that `group` reads, directly or not, apart from its own.
std::vector<Tensor> earlier_reductions(const ScheduleState& state, const Group& group);

/// The dimensions of `tensor` of which `head` needs different parts as its `axis` moves.
std::set<size_t> divided_dimensions(const ScheduleState& state, const Stage& head, size_t axis,
                                    const Tensor& tensor);

/// A group's loop over tasks or blocks, and what it would cost to compute other stages there.
class Site {
 public:
  Site(const Sizer& size, const Group& group, TaskLoop tasks)
      : size_(&size), group_(group), tasks_(std::move(tasks)) {}

  [[nodiscard]] const LoopRef& loop() const { return tasks_.loop; }
  [[nodiscard]] const Stage& head() const { return group_.head; }
  [[nodiscard]] const std::vector<int64_t>& task() const { return tasks_.shape; }
  [[nodiscard]] bool encloses_readers(const ScheduleState& state, const Stage& stage) const;
  /// The work that tasks would repeat, as a share of the work of both groups.
  [[nodiscard]] double waste(const ScheduleState& state, const Group& producer) const;
  /// Roughly the shape of what one task needs of `tensor`.
  [[nodiscard]] Shape part_of(const ScheduleState& state, const Tensor& tensor) const;

 private:
  [[nodiscard]] double work(const Group& group) const;

  const Sizer* size_;
  Group group_;
  TaskLoop tasks_;
};

/// Computes `group` at one of `sites`, which it returns, or else whole.
const Site* place(Schedule& schedule, const std::vector<Site>& sites, const Group& group);

}  // namespace hone
