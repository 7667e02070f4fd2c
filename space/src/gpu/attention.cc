// A block takes some queries of one head, and each thread a few of their running tuples:
//   blocks
//     for each block of keys
//       the scores, their maxima and powers, and the second product, in shared memory
//       each thread adds them to its tuples
//     each thread divides and stores
#include <algorithm>

#include "online_softmax.h"
#include "rules.h"

namespace hone {
namespace {

constexpr int64_t attention_threads = 128;

/// Their scores, powers and mixes may take two fifths of shared memory; the factors' tiles need the
/// rest.
int64_t choose_queries(Schedule& schedule, const Sizer& size, const Group& group,
                       const AttentionAxes& roles, const OnlineSoftmaxStages& stages) {
  const Stage& mixes = schedule.state().stage(stages.mixes).stage;
  int64_t columns = 1;
  for (size_t axis = 0; axis < roles.is_column.size(); ++axis)
    columns *= roles.is_column[axis] ? size.extent(group.core.axes[axis]) : 1;
  const int64_t row_bytes =
      (2 * size.extent(mixes.reduced.front()) + columns) * size_of(mixes.tensor.type());
  const int64_t most =
      std::min<int64_t>(64, power_above(size.extent(group.core.axes[roles.query.value()])));
  const int64_t fitting = power_above(usual_shared_bytes(size) * 2 / 5 / row_bytes + 1) / 2;
  return sample_near(schedule, decision_of(group.head, "queries"), powers_of_two(1, most),
                     std::min<int64_t>(fitting, 32));
}

}  // namespace

Blocks schedule_online_softmax_on_gpu(Schedule& schedule, const Sizer& size, const Group& group,
                                      const OnlineSoftmaxStages& stages) {
  const auto& [head, running] = group;
  const AttentionAxes roles(schedule.state(), stages);
  const std::vector<int64_t> shape =
      roles.task(roles.query ? choose_queries(schedule, size, group, roles, stages) : 1);
  const int64_t threads = block_sizes(size, attention_threads).back();
  // Tiles are fetched straight from the operands.
  schedule.apply(Inline{stages.keys});
  schedule.apply(Inline{stages.values});

  Loops axes;
  TaskLoop site = cut_into_blocks(schedule, size, head, shape, axes);
  const LoopRef step = loop_of(running, running.reduced.front());
  if (group.has_epilogue()) {
    schedule.apply(Unroll{take_turns(schedule, axes, threads).turn});
    schedule.apply(ComputeAt{stages.running, site.loop});
    keep_tiles_whole(schedule, stages.running);
    axes = axis_loops(running, running.axes);
  }
  schedule.apply(Reorder{joined({{step}, axes})});
  schedule.apply(Unroll{take_turns(schedule, axes, threads).turn});
  if (!group.has_epilogue()) schedule.apply(CacheWrite{step});
  site.loop = step;
  return {site, threads};
}

std::optional<std::string> split_keys(Schedule& schedule, const Sizer& size, const Group& group,
                                      const OnlineSoftmaxStages& stages) {
  constexpr int64_t most_queries = 16;
  constexpr int64_t usual_length = 8;
  const auto& [head, running] = group;
  const AttentionAxes roles(schedule.state(), stages);
  double heads = 1;
  for (size_t axis = 0; axis < running.axes.size(); ++axis) {
    if (!roles.is_column[axis] && axis != roles.query)
      heads *= static_cast<double>(size.extent(running.axes[axis]));
  }
  if (roles.query && size.extent(running.axes[*roles.query]) > most_queries) return std::nullopt;
  // The decision is how many blocks of keys a part has; with 0, there are no parts.
  const Var& step = running.reduced.front();
  std::vector<int64_t> options{1, 2, 4, 8, 16, 32};
  std::erase_if(options, [&](int64_t length) { return length >= step.extent().range().max; });
  options.push_back(0);
  const bool pays = heads < size.target().gpu.processors && size.extent(step) >= 2 * usual_length;
  const int64_t length =
      schedule.sample_category(decision_of(head, "key_parts"), options, pays ? usual_length : 0);
  if (length == 0) return std::nullopt;
  std::string parts = schedule.apply(SplitReduction{loop_of(running, step), length});
  schedule_elements(schedule, size,
                    {schedule.state().stage(head.tensor.name()).stage,
                     schedule.state().stage(stages.running).stage});
  return parts;
}

}  // namespace hone
