// On a GPU: where each group is computed, and by which rule. Each that is computed whole is a
// kernel.
#include <algorithm>
#include <map>

#include "gpu/rules.h"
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
    if (ambition == Ambition::Fused) online_ = choose_online_softmax(schedule_, size_);
    if (ambition != Ambition::Plain)
      inline_stages(schedule_, size_, std::bind_front(count_loads, size_));
    const Rule own = [&](Schedule&, const Group& group, const SpaceContext&) {
      schedule_group(group, ambition);
      return true;
    };
    schedule_groups(schedule_, size_, first, {own}, is_in_a_block);
  }

 private:
  void schedule_group(const Group& group, Ambition ambition) {
    const StageSchedule& head = schedule_.state().stage(group.head.tensor.name());
    if (is_sequential(head)) return schedule_sequence_on_gpu(schedule_, size_, group.head);
    if (head.initialises && !group.head.axes.empty())
      return schedule_elements(schedule_, size_, group);
    if (const OnlineSoftmaxStages* stages = running_in(group, online_))
      return offer_site(group, schedule_online_softmax_on_gpu(schedule_, size_, group, *stages));
    if (ambition == Ambition::Plain) return schedule_plainly(schedule_, size_, group.head);
    const std::optional<BlockPart> part =
        ambition == Ambition::Fused ? place_in_block(group) : std::nullopt;
    if (part && is_tiled_product(size_, group.core)) {
      schedule_product(schedule_, size_, group, part);
    } else if (part) {
      schedule_in_block(schedule_, size_, group, *part);
    } else if (const std::optional<Blocks> blocks = schedule_whole(group)) {
      offer_site(group, *blocks);
    }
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
      return !elements ||
             3 * *elements * size_of(tensor.type()) > 2 * size_.target().gpu.shared_bytes;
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
    if (is_tiled_product(size_, group.core))
      return schedule_product(schedule_, size_, group, std::nullopt);
    std::optional<Blocks> blocks = schedule_rows(schedule_, size_, group);
    if (!blocks) schedule_elements(schedule_, size_, group);
    return blocks;
  }

  Schedule& schedule_;
  Sizer size_;
  std::vector<OnlineSoftmaxStages> online_;
  std::vector<Site> sites_;
  std::map<std::string, int64_t> threads_;  // of each site's blocks
};

}  // namespace

void gpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition) {
  GpuScheduler(schedule, context).run(ambition, first);
}

}  // namespace hone
