// On a GPU: where each group is computed, and by which rule. Each that is computed whole is a
// kernel.
#include <algorithm>
#include <map>
#include <set>

#include "gpu/instructions.h"
#include "online_softmax.h"
#include "sequences.h"
#include "spaces.h"

namespace hone {
namespace {

/// A tiled product fetches a factor once for a whole tile, so perhaps twice in all.
double count_loads(const Sizer& size, const Stage& reader, const Load& load) {
  if (!is_tiled_product(size, reader)) return size.iterations(reader);
  std::vector<Var> moving = reader.reduced;
  std::ranges::copy_if(reader.axes, std::back_inserter(moving),
                       [&](const Var& axis) { return depends_on(load, axis); });
  return 2 * size.volume(moving);
}

bool is_in_a_block(const StageSchedule& stage) {
  return stage.location || std::ranges::count(stage.loops, LoopKind::GpuBlock, &Loop::kind) > 0;
}

class GpuScheduler {
 public:
  GpuScheduler(Schedule& schedule, const SpaceContext& context)
      : schedule_(schedule), size_(schedule.workload(), context) {}

  void run(Ambition ambition, const std::vector<Rule>& first) {
    if (ambition != Ambition::Plain) allowed_ = choose_instructions(schedule_, size_.target());
    if (ambition == Ambition::Fused) online_ = choose_online_softmax(schedule_, size_, allowed_);
    if (ambition != Ambition::Plain)
      inline_stages(schedule_, size_, std::bind_front(count_loads, size_));
    const Rule own = [&](Schedule&, const Group& group, const SpaceContext&) {
      schedule_group(group, ambition);
      return true;
    };
    schedule_groups(schedule_, size_, first, {own}, is_in_a_block);
    if (allowed_ == GpuInstructions::Warpgroups && schedule_.sample_flag("early", true))
      launch_early();
  }

 private:
  void launch_early() {
    for (size_t i = 0; i < schedule_.state().stages().size(); ++i) {
      const StageSchedule& stage = schedule_.state().stages()[i];
      if (!stage.order.empty() && stage.loops[stage.order[0]].kind == LoopKind::GpuBlock)
        schedule_.apply(LaunchEarly{stage.ref(stage.order[0])});
    }
  }

  void schedule_group(const Group& group, Ambition ambition) {
    const StageSchedule& head = schedule_.state().stage(group.head.tensor.name());
    if (is_sequential(head)) return schedule_sequence_on_gpu(schedule_, size_, group.head);
    if (head.initialises && !group.head.axes.empty())
      return schedule_elements(schedule_, size_, group);
    if (const OnlineSoftmaxStages* stages = running_in(group, online_))
      return schedule_attention(group, online_[stages - online_.data()]);
    if (ambition == Ambition::Plain) return schedule_plainly(schedule_, size_, group.head);
    const std::optional<BlockPart> part =
        ambition == Ambition::Fused ? place_in_block(group) : std::nullopt;
    if (part && is_tiled_product(size_, group.core)) {
      schedule_product(schedule_, size_, group, part, allowed_);
    } else if (part) {
      schedule_in_block(schedule_, size_, group, *part);
    } else if (const std::optional<Blocks> blocks = schedule_whole(group)) {
      // A product may have been given other axes.
      offer_site(group_of(schedule_.state(), size_,
                          schedule_.state().stage(group.head.tensor.name()).stage),
                 *blocks);
    }
  }

  void schedule_attention(const Group& group, OnlineSoftmaxStages& stages) {
    if (schedule_attention_on_tensor_cores(schedule_, size_, group, stages, allowed_)) return;
    if (!parts_.contains(stages.running)) {
      if (const auto parts = split_keys(schedule_, size_, group, stages)) {
        stages.running = *parts_.insert(*parts).first;
        return;
      }
    }
    offer_site(group, schedule_online_softmax_on_gpu(schedule_, size_, group, stages));
  }

  /// Returns whether the product's sums have been left to a new stage.
  bool take_apart(const Group& group) {
    if (parts_.contains(group.core.tensor.name()) || hosts_product(schedule_.state(), size_, group))
      return false;
    if (schedule_by_three_products(schedule_, size_, group, allowed_)) return true;
    const std::optional<std::string> parts = split_sum(schedule_, size_, group);
    if (parts) parts_.insert(*parts);
    return parts.has_value();
  }

  void offer_site(const Group& group, const Blocks& blocks) {
    sites_.emplace_back(size_, group, blocks.loop);
    threads_[to_string(blocks.loop.loop)] = blocks.threads;
  }

  /// Only a part of constant size can lie in shared memory.
  std::optional<BlockPart> place_in_block(const Group& group) {
    const Tensor& tensor = group.head.tensor;
    std::vector<Site> roomy = sites_;
    std::erase_if(roomy, [&](const Site& site) {
      const std::optional<int64_t> elements =
          element_count(site.part_of(schedule_.state(), tensor)).as_int();
      return !elements || 3 * *elements * size_of(tensor.type()) > 2 * usual_shared_bytes(size_);
    });
    const Site* site = place(schedule_, roomy, group);
    if (site == nullptr) return std::nullopt;
    BlockPart part{site->loop(), {}, threads_.at(to_string(site->loop()))};
    for (const Expr& extent : site->part_of(schedule_.state(), tensor))
      part.shape.push_back(size_(extent));
    return part;
  }

  std::optional<Blocks> schedule_whole(const Group& group) {
    if (group.head.axes.empty()) {
      if (group.core.is_reduction()) spread_total(schedule_, size_, group.core);
      return std::nullopt;
    }
    if (is_tiled_product(size_, group.core)) {
      if (take_apart(group)) return std::nullopt;
      return schedule_product(schedule_, size_, group, std::nullopt, allowed_);
    }
    std::optional<Blocks> blocks = schedule_rows(schedule_, size_, group);
    if (!blocks) schedule_elements(schedule_, size_, group);
    return blocks;
  }

  Schedule& schedule_;
  Sizer size_;
  GpuInstructions allowed_ = GpuInstructions::Plain;
  std::vector<OnlineSoftmaxStages> online_;
  std::set<std::string> parts_;  // the stages that hold the parts of split sums
  std::vector<Site> sites_;
  std::map<std::string, int64_t> threads_;  // of each site's blocks
};

}  // namespace

void gpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition) {
  GpuScheduler(schedule, context).run(ambition, first);
}

}  // namespace hone
