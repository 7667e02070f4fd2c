#include "online_softmax.h"

#include <algorithm>

#include "hone/core/narrow_types.h"
#include "hone/ir/attention.h"
#include "hone/ir/product.h"

namespace hone {
namespace {

/// Whether nothing else needs the scores or the weights, and no library has taken them.
bool is_self_contained(const ScheduleState& state, const Stage& mix, const Softmax& softmax) {
  const auto is_inside = [&](const StageSchedule* reader) {
    return reader->stage.tensor == mix.tensor ||
           std::ranges::count(softmax.stages, reader->stage.tensor) > 0;
  };
  const auto is_private = [&](const Tensor& tensor) {
    return !state.is_result(tensor) && !state.stage(tensor.name()).is_scheduled() &&
           std::ranges::all_of(state.readers(tensor), is_inside);
  };
  return !state.stage(mix.tensor.name()).is_scheduled() &&
         std::ranges::all_of(softmax.stages, is_private);
}

/// Powers of two that leave more than one block, or may.
/// Tensor cores take the scores from registers even of a single block.
std::vector<int64_t> block_options(const Sizer& size, const Var& key, bool on_tensor_cores) {
  if (on_tensor_cores) {
    std::vector<int64_t> options{16, 32, 64, 128};
    std::erase_if(options, [&](int64_t block) {
      return block > 16 && block / 2 >= key.extent().range().max;
    });
    return options;
  }
  std::vector<int64_t> options = size.target().is_gpu() ? std::vector<int64_t>{16, 32, 64}
                                                        : std::vector<int64_t>{64, 128, 256, 512};
  std::erase_if(options, [&](int64_t block) { return block >= key.extent().range().max; });
  return options;
}

int64_t usual_block(const Sizer& size, const Stage& mix, GpuInstructions unit) {
  if (!size.target().is_gpu()) return 256;
  if (unit == GpuInstructions::Warpgroups) return 128;
  // Wide heads leave a warp fewer registers for its scores.
  return unit == GpuInstructions::Warps && size.extent(mix.axes.back()) <= 64 ? 64 : 32;
}

bool pays(const Sizer& size, const Stage& mix, const Softmax& softmax) {
  const int64_t keys = size.extent(softmax.key);
  // Whole rows of scores must be of a known length, and short, to lie in a GPU's shared memory.
  if (size.target().is_gpu()) return !softmax.key.extent().as_int() || keys > 256;
  // On a CPU the plain form is a little faster while a few rows fit the cache, unless blocks can be
  // skipped. And it takes some queries to repay the copies of the keys.
  constexpr int64_t enough_queries = 48;
  const int64_t rows = has_guards(softmax.score) ? 48 : 12;
  const Product product = as_product(mix).value();
  double queries = 1;
  for (const size_t axis : product.own_axes[product.factors[0] == softmax.weight ? 0 : 1])
    queries *= static_cast<double>(size.extent(mix.axes[axis]));
  const int64_t row_bytes = 2 * keys * size_of(mix.tensor.type());
  return queries >= enough_queries && rows * row_bytes > size.target().l2_bytes / 2;
}

bool is_longer(const Var& a, const Var& b) {
  return a.extent().range().max >= b.extent().range().max;
}

}  // namespace

std::vector<OnlineSoftmaxStages> choose_online_softmax(Schedule& schedule, const Sizer& size,
                                                       GpuInstructions allowed) {
  // PoCL 3.1 miscompiles its nested loops with barriers, and OpenCL code must be right there too.
  if (size.target().device == DeviceKind::OpenCl) return {};
  std::vector<OnlineSoftmaxStages> rewritten;
  for (const Stage& mix : schedule.workload().stages()) {
    const std::optional<Attention> attention = as_attention(mix, schedule.state().stage_lookup());
    if (!attention || !attention->softmax ||
        !is_self_contained(schedule.state(), mix, *attention->softmax))
      continue;
    const Softmax& softmax = *attention->softmax;
    const bool on_tensor_cores =
        allowed != GpuInstructions::Plain && is_half(unwidened(softmax.value).type());
    const std::vector<int64_t> blocks = block_options(size, softmax.key, on_tensor_cores);
    if (blocks.empty() || !schedule.sample_flag(decision_of(mix, "online"),
                                                on_tensor_cores || pays(size, mix, softmax)))
      continue;
    const int64_t usual =
        usual_block(size, mix, on_tensor_cores ? allowed : GpuInstructions::Plain);
    const int64_t block =
        schedule.sample_category(decision_of(mix, "keys"), blocks, std::min(usual, blocks.back()));
    rewritten.push_back(schedule.apply(OnlineSoftmax{mix.tensor.name(), block}));
  }
  return rewritten;
}

const OnlineSoftmaxStages* running_in(const Group& group,
                                      const std::vector<OnlineSoftmaxStages>& rewritten) {
  const auto found =
      std::ranges::find(rewritten, group.core.tensor.name(), &OnlineSoftmaxStages::running);
  return found == rewritten.end() ? nullptr : &*found;
}

AttentionAxes::AttentionAxes(const ScheduleState& state, const OnlineSoftmaxStages& stages) {
  const Stage& running = state.stage(stages.running).stage;
  const Stage& mixes = state.stage(stages.mixes).stage;
  const Product product = as_product(mixes).value();
  // The second product has the same axes after the block, where a split sum has its parts.
  const size_t skipped = mixes.axes.size() - running.axes.size();
  for (size_t axis = 0; axis < running.axes.size(); ++axis) {
    is_column.push_back(!uses(product.factors[0], mixes.axes[axis + skipped]));
    const bool is_query = std::ranges::count(product.own_axes[0], axis + skipped) > 0;
    if (is_query && (!query || is_longer(running.axes[axis], running.axes[*query]))) query = axis;
  }
}

std::vector<int64_t> AttentionAxes::task(int64_t queries) const {
  std::vector<int64_t> shape;
  shape.reserve(is_column.size());
  for (const bool whole : is_column)
    shape.push_back(whole ? 0 : shape.size() == query ? queries : 1);
  return shape;
}

}  // namespace hone
