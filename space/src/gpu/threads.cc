#include "gpu/threads.h"

#include <algorithm>
#include <bit>

namespace hone {

std::vector<int64_t> powers_of_two(int64_t least, int64_t most) {
  std::vector<int64_t> powers{least};
  while (2 * powers.back() <= most) powers.push_back(2 * powers.back());
  return powers;
}

int64_t power_above(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

int64_t sample_near(Schedule& schedule, const std::string& decision,
                    const std::vector<int64_t>& options, int64_t preferred) {
  const auto distance = [&](int64_t option) { return std::abs(option - preferred); };
  return schedule.sample_category(decision, options, std::ranges::min(options, {}, distance));
}

int64_t usual_shared_bytes(const Sizer& size) {
  return std::min<int64_t>(size.target().gpu.shared_bytes, 48 << 10);
}

std::vector<int64_t> block_sizes(const Sizer& size, int64_t most) {
  const int64_t allowed = powers_of_two(1, size.target().gpu.threads_per_block).back();
  return powers_of_two(std::min(warp_size, allowed), std::min(most, allowed));
}

int64_t sample_threads(Schedule& schedule, const Sizer& size, const Stage& stage,
                       int64_t preferred) {
  return sample_near(schedule, decision_of(stage, "threads"), block_sizes(size, 512), preferred);
}

void keep_tiles_whole(Schedule& schedule, const std::string& stage) {
  const Stage& formula = schedule.state().stage(stage).stage;
  const size_t axes = formula.axes.size() + formula.reduced.size();
  if (axes > 0) schedule.apply(Pad{stage, std::vector<int64_t>(axes, 1)});
}

Turns take_turns(Schedule& schedule, const Loops& loops, int64_t threads) {
  const auto [turn, thread] = schedule.apply(Split{fused(schedule, loops), threads});
  schedule.apply(BindThreads{thread});
  return {turn, thread};
}

LoopRef one_thread_each(Schedule& schedule, const Loops& loops, int64_t threads) {
  const Turns turns = take_turns(schedule, loops, threads);
  schedule.apply(BindBlocks{turns.turn});
  return turns.thread;
}

TaskLoop cut_into_blocks(Schedule& schedule, const Sizer& size, const Stage& head,
                         const std::vector<int64_t>& shape, Loops& loops) {
  const Stage padded = schedule.state().stage(head.tensor.name()).stage;
  std::vector<int64_t> multiples(head.axes.size() + padded.reduced.size(), 1);
  std::vector<size_t> cut;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) continue;
    multiples[axis] = shape[axis];
    cut.push_back(axis);
  }
  schedule.apply(Pad{head.tensor.name(), multiples});
  loops = axis_loops(head, head.axes);
  const Loops blocks = split_axes(schedule, loops, cut, shape, Tail::Clamp);
  schedule.apply(Reorder{joined({blocks, loops})});
  return parallelise(schedule, size, head, blocks, shape);
}

bool runs_along(const Sizer& size, const Expr& value, const Var& axis) {
  const std::vector<Load> loads = loads_in(value);
  if (loads.empty()) return false;
  return size.stride(
             std::ranges::max(loads, {}, [&](const Load& load) { return size.bytes(load.tensor); }),
             axis) == 1;
}

}  // namespace hone
