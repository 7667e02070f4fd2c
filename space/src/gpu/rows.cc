// Threads that share a reduction each keep a partial result, and these meet in shared memory.
#include <algorithm>

#include "gpu/rules.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The reduced axis to share out: the contiguous one, unless it is short.
Var axis_to_share(const Sizer& size, const Stage& core) {
  constexpr int64_t long_enough = 16;
  return std::ranges::max(core.reduced, {}, [&](const Var& axis) {
    return std::pair(runs_along(size, core.value, axis) && size.extent(axis) >= long_enough,
                     size.extent(axis));
  });
}

/// The stages of partial results for `lanes` threads to each element of `core`, the last first.
/// Each takes a `run` of neighbouring terms at a time.
std::vector<std::string> factor(Schedule& schedule, const Sizer& size, const Stage& core,
                                int64_t lanes, int64_t run = 1) {
  if (lanes == 1) return {};
  const std::string first = schedule.apply(
      FactorReduction{loop_of(core, axis_to_share(size, core)), lanes, run > 1 ? run : 0});
  if (run > 1) schedule.apply(Vectorize{schedule.loops(first).back()});
  if (lanes <= warp_size) return {first};
  // One thread would take too long over so many.
  return {schedule.apply(FactorReduction{{core.tensor.name(), "k0"}, warp_size / 2}), first};
}

/// Schedules a group of which each block computes `part`. `loops` are the head's within the block.
void fill_block(Schedule& schedule, const Group& group, const Loops& loops,
                const std::vector<std::string>& partials, bool lanes_last, const BlockPart& part) {
  if (!loops.empty()) {
    const Turns turns = take_turns(schedule, loops, part.threads);
    if (group.has_epilogue()) {
      schedule.apply(ComputeAt{group.core.tensor.name(), turns.thread});
      keep_tiles_whole(schedule, group.core.tensor.name());
    }
  }
  for (const std::string& name : partials) {
    schedule.apply(ComputeAt{name, part.loop});
    keep_tiles_whole(schedule, name);
    const Stage partial = schedule.state().stage(name).stage;
    Loops own = axis_loops(partial, partial.axes);
    // Neighbouring threads read neighbouring elements.
    if (!lanes_last) std::rotate(own.begin(), own.end() - 1, own.end());
    schedule.apply(Reorder{own});
    take_turns(schedule, own, part.threads);
  }
}

bool is_summed_contiguously(const Sizer& size, const Stage& core) {
  return core.is_reduction() && runs_along(size, core.value, axis_to_share(size, core));
}

/// How many neighbouring terms of a product each of `lanes` threads reads at once. Streaming a
/// decoder's weights takes wide loads, above all if they have 4 bits.
int64_t choose_run(Schedule& schedule, const Sizer& size, const Stage& core, int64_t lanes) {
  const std::optional<Product> product = as_product(core);
  const int64_t terms = element_count(extents_of(core.reduced)).range().max;
  // A run's terms all go to one accumulator, which only a short sum allows.
  if (!product || product->factors[0] == product->factors[1] || !product->contracts ||
      !is_summed_contiguously(size, core) || terms > lanes * longest_run_of_products)
    return 1;
  const Var axis = axis_to_share(size, core);
  std::vector<int64_t> options =
      powers_of_two(1, std::min(widest_access_bytes, size.extent(axis) / lanes));
  std::erase_if(options, [&](int64_t run) { return simplify(axis.extent() % run) != 0; });
  int64_t narrowest = 64;
  for (const Load& load : loads_in(core.value))
    narrowest = std::min<int64_t>(narrowest, bits_of(load.tensor.type()));
  return sample_near(schedule, decision_of(core, "run"), options,
                     8 * widest_access_bytes / narrowest);
}

/// A block takes one element along some axes, and the whole of those that are 0.
std::vector<int64_t> row_shape(const ScheduleState& state, const Stage& head,
                               const std::vector<Tensor>& statistics) {
  std::vector<int64_t> shape;
  for (size_t axis = 0; axis < head.axes.size(); ++axis) {
    const auto is_divided = [&](const Tensor& tensor) {
      return !divided_dimensions(state, head, axis, tensor).empty();
    };
    shape.push_back(std::ranges::all_of(statistics, is_divided) ? 1 : 0);
  }
  return shape;
}

/// How many threads should share each sum of a group that is computed whole.
int64_t choose_sharing(Schedule& schedule, const Sizer& size, const Stage& core, int64_t threads) {
  constexpr double threads_to_fill_a_processor = 1024;
  constexpr int64_t least_terms = 4;
  if (!core.is_reduction()) return 1;
  const int64_t extent = size.extent(axis_to_share(size, core));
  const auto terms = static_cast<int64_t>(size.volume(core.reduced));
  const std::vector<int64_t> options =
      powers_of_two(1, std::min({threads, extent, terms / least_terms}));
  const auto idle = static_cast<int64_t>(threads_to_fill_a_processor *
                                         size.target().gpu.processors / size.volume(core.axes));
  const int64_t preferred =
      is_summed_contiguously(size, core)
          ? std::max(idle, terms >= warp_size ? warp_size : 1)
          : std::min(idle, std::max<int64_t>(threads / warp_size,
                                             threads / size.extent(core.axes.back())));
  return sample_near(schedule, decision_of(core, "sharing"), options, preferred);
}

}  // namespace

std::optional<Blocks> schedule_rows(Schedule& schedule, const Sizer& size, const Group& group) {
  constexpr int64_t usual_threads = 256;
  constexpr double short_row = 1 << 13;
  constexpr double enough_rows = 16;
  const auto& [head, core] = group;
  const std::vector<Tensor> statistics = earlier_reductions(schedule.state(), group);
  std::vector<int64_t> shape = row_shape(schedule.state(), head, statistics);
  double row = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    row *= static_cast<double>(shape[axis] == 0 ? size.extent(head.axes[axis]) : 1);
  const auto last_cut = std::find(shape.rbegin(), shape.rend(), 1);
  // With no axis to cut, one block takes it all.
  const std::optional<int64_t> only_row = head.axes[0].extent().as_int();
  const bool can_normalise =
      row > 1 && (last_cut != shape.rend() || (only_row && row <= short_row));
  const bool normalises =
      can_normalise &&
      schedule.sample_flag(decision_of(head, "by_rows"),
                           row <= short_row || size.volume(head.axes) / row >= enough_rows);
  if (!normalises && !core.is_reduction()) return std::nullopt;

  const int64_t threads = sample_near(
      schedule, decision_of(head, "row_threads"), block_sizes(size, usual_threads),
      normalises ? std::max<int64_t>(static_cast<int64_t>(row) / 4, 64) : usual_threads);
  const int64_t lanes = normalises ? 1 : choose_sharing(schedule, size, core, threads);
  if (!normalises && lanes == 1) return std::nullopt;
  if (!normalises) {
    std::ranges::fill(shape, 1);
    shape.back() = std::min(threads / lanes, power_above(size.extent(head.axes.back())));
  } else if (last_cut == shape.rend()) {
    shape[0] = *only_row;
  } else {
    const int64_t most = std::min<int64_t>(16, size.extent(head.axes[shape.rend() - last_cut - 1]));
    *last_cut = sample_near(schedule, decision_of(head, "rows"), powers_of_two(1, most),
                            2 * threads / static_cast<int64_t>(row));
  }
  const std::vector<std::string> partials =
      factor(schedule, size, core, lanes, lanes > 1 ? choose_run(schedule, size, core, lanes) : 1);
  Loops loops;
  const TaskLoop blocks = cut_into_blocks(schedule, size, head, shape, loops);
  fill_block(schedule, group, loops, partials, is_summed_contiguously(size, core),
             {blocks.loop, shape, threads});
  return Blocks{blocks, threads};
}

void schedule_in_block(Schedule& schedule, const Sizer& size, const Group& group,
                       const BlockPart& part) {
  const auto& [head, core] = group;
  int64_t lanes = 1;
  if (core.is_reduction()) {
    const int64_t spare = part.threads / product_of(part.shape);
    const int64_t most =
        std::min(std::max<int64_t>(spare, 8), size.extent(axis_to_share(size, core)));
    lanes = sample_near(schedule, decision_of(core, "sharing"), powers_of_two(1, most), spare);
  }
  const std::vector<std::string> partials = factor(schedule, size, core, lanes);
  keep_tiles_whole(schedule, head.tensor.name());
  fill_block(schedule, group, axis_loops(head, head.axes), partials, true, part);
}

void spread_total(Schedule& schedule, const Sizer& size, const Stage& total) {
  constexpr int64_t fan_in = 64;
  const Var axis = axis_to_share(size, total);
  const int64_t extent = size.extent(axis);
  if (size.volume(total.reduced) <= 2 * fan_in) return;
  const int64_t lanes = extent >= 4 * fan_in * fan_in ? fan_in * fan_in : std::min(fan_in, extent);
  schedule.apply(FactorReduction{loop_of(total, axis), lanes});
  if (lanes > fan_in) schedule.apply(FactorReduction{{total.tensor.name(), "k0"}, fan_in});
}

}  // namespace hone
