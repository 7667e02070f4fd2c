// On a CPU: where each group is computed, and by which rule.
#include <algorithm>

#include "attention_rule.h"
#include "block_product_rule.h"
#include "chain_rule.h"
#include "dot_products.h"
#include "few_queries_rule.h"
#include "group_loops.h"
#include "groups.h"
#include "quantized_weights.h"
#include "recurrence_rule.h"
#include "sequence_rule.h"
#include "spaces.h"
#include "variance_rule.h"
#include "winograd_rule.h"

namespace hone {
namespace {

bool is_vectorized(const StageSchedule& stage) {
  return std::ranges::count(stage.loops, LoopKind::Vectorized, &Loop::kind) > 0;
}

}  // namespace

void cpu_space(Schedule& schedule, const SpaceContext& context, const std::vector<Rule>& first,
               Ambition ambition) {
  const Sizer size(schedule.workload(), context);
  const Rule in_sequence = [&](Schedule&, const Group& group, const SpaceContext&) {
    const bool takes = is_sequential(schedule.state().stage(group.head.tensor.name()));
    if (takes) schedule_sequence(schedule, size, group.head);
    return takes;
  };
  if (ambition == Ambition::Plain) {
    const Rule plainly = [&](Schedule&, const Group& group, const SpaceContext&) {
      if (!group.head.axes.empty())
        schedule.apply(Parallel{loop_of(group.head, group.head.axes[0])});
      return true;
    };
    return schedule_groups(schedule, size, first, {in_sequence, plainly}, is_vectorized);
  }

  // Both rewrites pay only if their stages share loops.
  const bool fuses = ambition == Ambition::Fused;
  const auto online =
      fuses ? choose_online_softmax(schedule, size) : std::vector<OnlineSoftmaxStages>{};
  const MomentTasks moments = fuses ? choose_one_pass_variance(schedule, size) : MomentTasks{};
  prepare_clamped_weights(schedule, size.target());
  inline_stages(schedule, size,
                [&](const Stage& reader, const Load&) { return size.iterations(reader); });
  std::vector<Site> sites;
  const auto offer_site = [&](const Group& group, std::optional<TaskLoop> tasks) {
    if (tasks && fuses) sites.emplace_back(size, group, std::move(*tasks));
    return true;
  };
  const Rule as_recurrence = [&](Schedule&, const Group& group, const SpaceContext&) {
    return fuses && schedule_recurrence(schedule, size, group.head);
  };
  const Rule by_quantised_blocks = [&](Schedule&, const Group& group, const SpaceContext&) {
    if (!group.core.is_reduction()) lay_out_gathered_blocks(schedule, size, group.head);
    const bool takes = schedule_block_product(schedule, size, group, sites);
    if (!fuses) sites.clear();
    return takes;
  };
  const Rule by_blocks_of_keys = [&](Schedule&, const Group& group, const SpaceContext&) {
    skip_unpacked_blocks(schedule, group, online);
    const OnlineSoftmaxStages* stages = running_in(group, online);
    return stages != nullptr &&
           offer_site(group, schedule_online_softmax(schedule, size, group, *stages));
  };
  const Rule by_blocks_of_rows = [&](Schedule&, const Group& group, const SpaceContext&) {
    const auto task = moments.find(group.head.tensor.name());
    return task != moments.end() &&
           offer_site(group, schedule_moments(schedule, size, group.head, task->second));
  };
  std::optional<Site> chain;
  const Rule as_link = [&](Schedule&, const Group& group, const SpaceContext&) {
    return chain && schedule_link(schedule, size, group, *chain);
  };
  const Rule as_chain = [&](Schedule&, const Group& group, const SpaceContext&) {
    if (!fuses || !ends_chain(schedule.state(), group)) return false;
    std::optional<TaskLoop> tasks = schedule_chain(schedule, size, group);
    if (tasks) chain.emplace(size, group, *tasks);
    return offer_site(group, std::move(tasks));
  };
  const Rule inside_later_group = [&](Schedule&, const Group& group, const SpaceContext&) {
    return place(schedule, sites, group) != nullptr &&
           offer_site(group, schedule_group(schedule, size, group, /*tasks=*/false));
  };
  const Rule for_few_queries = [&](Schedule&, const Group& group, const SpaceContext&) {
    const std::optional<Tiles> tiles = tiles_for_few_queries(schedule, size, group);
    if (!tiles) return false;
    std::optional<TaskLoop> tasks = schedule_tiles(schedule, size, group, *tiles);
    prefetch_values(schedule, size, group, *tiles);
    return offer_site(group, std::move(tasks));
  };
  const Rule by_winograd = [&](Schedule&, const Group& group, const SpaceContext&) {
    const auto tile = choose_winograd_tile(schedule, size, group);
    return tile && offer_site(group, schedule_winograd(schedule, size, group, *tile));
  };
  const Rule widening = [&](Schedule&, const Group& group, const SpaceContext&) {
    widen_activations(schedule, size, group);
    return false;  // The next rule finds the new formula.
  };
  const Rule by_tiles = [&](Schedule&, const Group& group, const SpaceContext&) {
    return offer_site(group,
                      schedule_group(schedule, size.for_one_step(group), group, /*tasks=*/true));
  };
  schedule_groups(
      schedule, size, first,
      {as_recurrence, in_sequence, by_quantised_blocks, by_blocks_of_keys, by_blocks_of_rows,
       as_link, inside_later_group, as_chain, for_few_queries, by_winograd, widening, by_tiles},
      is_vectorized);
}

}  // namespace hone
