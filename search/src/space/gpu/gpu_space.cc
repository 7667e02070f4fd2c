// On a GPU: where each group is computed, and by which rule. Each that is computed whole is a
// kernel.
#include <algorithm>
#include <map>

#include "space/gpu/rules.h"
#include "space/spaces.h"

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
    // Arithmetic is cheap beside a trip to memory.
    constexpr double cost_of_storing = 40;
    if (ambition != Ambition::Plain)
      inline_stages(schedule_, size_, cost_of_storing, std::bind_front(count_loads, size_));
    const Rule own = [&](Schedule&, const Group& group, const SpaceContext&) {
      schedule_group(group, ambition);
      return true;
    };
    schedule_groups(schedule_, size_, first, {own}, is_in_a_block);
  }

 private:
  void schedule_group(const Group& group, Ambition ambition) {
    if (ambition == Ambition::Plain) return schedule_plainly(schedule_, size_, group.head);
    const std::optional<BlockPart> part =
        ambition == Ambition::Fused ? place_in_block(group) : std::nullopt;
    if (part && is_tiled_product(size_, group.core)) {
      schedule_product(schedule_, size_, group, part);
    } else if (part) {
      schedule_in_block(schedule_, size_, group, *part);
    } else if (const std::optional<Blocks> blocks = schedule_whole(group)) {
      sites_.emplace_back(size_, group, blocks->loop);
      threads_[to_string(blocks->loop.loop)] = blocks->threads;
    }
  }

  /// Only a part of constant size can lie in shared memory.
  std::optional<BlockPart> place_in_block(const Group& group) {
    const Tensor& tensor = group.head.tensor;
    std::vector<Site> roomy = sites_;
    std::erase_if(roomy, [&](const Site& site) {
      const std::optional<int64_t> elements =
          element_count(site.part_of(schedule_.draft(), tensor)).as_int();
      return !elements ||
             3 * *elements * size_of(tensor.type()) > 2 * size_.target().gpu.shared_bytes;
    });
    const Site* site = place(schedule_, roomy, group);
    if (site == nullptr) return std::nullopt;
    BlockPart part{site->loop(), {}, threads_.at(to_string(site->loop()))};
    for (const Expr& extent : site->part_of(schedule_.draft(), tensor))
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
  std::vector<Site> sites_;
  std::map<std::string, int64_t> threads_;  // of each site's blocks
};

}  // namespace

void gpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition) {
  GpuScheduler(schedule, context).run(ambition, first);
}

}  // namespace hone
