// Attention on tensor cores. Each warp has 16 queries, whose scores never leave its registers:
//   blocks
//     the queries are fetched
//     for each block of keys
//       the keys and the values are fetched
//       the first product; the scores, their maxima and powers; the second product
//       each thread adds to its running tuples
//     each thread divides and stores
// The sums of the first product lie just as the second one takes its left factor.
#include <algorithm>

#include "gpu/fetch.h"
#include "gpu/tile_loops.h"
#include "hone/core/arithmetic.h"
#include "hone/core/narrow_types.h"
#include "online_softmax.h"

namespace hone {
namespace {

/// The threads that share a row.
constexpr int64_t row_threads = 4;

class TensorAttention {
 public:
  TensorAttention(Schedule& schedule, const Sizer& size, const Group& group,
                  const OnlineSoftmaxStages& stages, size_t query, GpuInstructions unit)
      : schedule_(schedule),
        size_(size),
        group_(group),
        stages_(stages),
        unit_(unit),
        query_(query) {
    const Stage& head = group.head;
    const int64_t least = unit == GpuInstructions::Warpgroups ? 4 : 1;
    const int64_t needed = power_above(size.extent(head.axes[query])) / 16;
    warps_ = sample_near(schedule, decision_of(head, "query_warps"),
                         powers_of_two(least, std::min<int64_t>(8, needed)),
                         unit == GpuInstructions::Warpgroups ? 8 : 4);
    keys_ = size.extent(stage(stages.mixes).reduced.front());
    columns_ = in_whole_steps(head.axes.back());
  }

  void run(GpuInstructions allowed) {
    for (const std::string& name : {stages_.keys, stages_.values}) schedule_.apply(Inline{name});
    const std::string own_maxima = share_among_threads(stages_.maxima);
    const std::string own_totals = share_among_threads(stages_.totals);
    const Stage dots = stage(stages_.dots);
    const Stage mixes = stage(stages_.mixes);
    const ProductTiles of_dots = tiles_of(dots, keys_, in_whole_steps(dots.reduced.front()));
    const ProductTiles of_mixes = tiles_of(mixes, columns_, keys_);
    const std::vector factors{cache_factor(schedule_, size_, dots, of_dots, of_dots.rows),
                              cache_factor(schedule_, size_, dots, of_dots, of_dots.columns),
                              cache_factor(schedule_, size_, mixes, of_mixes, of_mixes.columns)};
    const auto& queries = factors[0];
    const auto& keys = factors[1];
    const auto& values = factors[2];

    const auto [blocks, step] = arrange_running();
    place_product(mixes, of_mixes, {FactorPlace{stages_.powers, true}, values.place}, step);
    place_statistic(stages_.totals, own_totals, step);
    place_elements(stages_.powers, step);
    place_statistic(stages_.maxima, own_maxima, step);
    place_elements(stages_.scores, step);
    place_product(dots, of_dots, {queries.place, keys.place}, step);

    Fetcher fetcher(schedule_, size_, mixes, of_mixes, allowed, factors);
    fetcher.fetch(queries, blocks);
    fetcher.fetch(keys, step);
    fetcher.fetch(values, step);
    fetcher.pipeline(step, size_.extent(group_.core.reduced.front()), keys.bytes + values.bytes,
                     size_.target().gpu.shared_bytes - queries.bytes - 1024);
  }

 private:
  [[nodiscard]] Stage stage(const std::string& name) const {
    return schedule_.state().stage(name).stage;
  }

  /// A warpgroup takes whole rows of a tile.
  [[nodiscard]] int64_t in_whole_steps(const Var& axis) const {
    return round_up(size_.extent(axis),
                    unit_ == GpuInstructions::Warpgroups ? tile_row_bytes / 2 : 16);
  }

  /// For a stage whose last axis has so many `columns`, and that sums `depth` terms, if any.
  [[nodiscard]] ProductTiles tiles_of(const Stage& own, int64_t columns, int64_t depth = 0) const {
    const bool is_of_block =
        own.tensor.name() != group_.head.tensor.name() && own.tensor.name() != stages_.running;
    const size_t query = query_ + (is_of_block ? 1 : 0);
    const size_t last = own.axes.size() - 1;
    const int64_t registers = columns / row_threads;
    ProductTiles tiles{{0, {query}, 8, warps_, 2},
                       {1, {last}, row_threads, 1, registers, std::min<int64_t>(2, registers)},
                       unit_,
                       std::vector<int64_t>(own.axes.size(), 1)};
    tiles.shape[query] = tiles.rows.tile();
    tiles.shape[last] = columns;
    if (depth > 0) tiles.shape.push_back(depth);
    return tiles;
  }

  /// Each thread reduces its own pairs of keys, and then all four combine those. Returns the
  /// former.
  std::string share_among_threads(const std::string& name) {
    const Stage own = stage(name);
    std::string partial =
        schedule_.apply(FactorReduction{loop_of(own, own.reduced.front()), row_threads, 2});
    schedule_.apply(Replicate{name, row_threads, 2});
    return partial;
  }

  /// Returns the loops over blocks and over their keys.
  std::pair<LoopRef, LoopRef> arrange_running() {
    const auto& [head, running] = group_;
    const ProductTiles tiles = tiles_of(head, columns_);
    const LoopRef step = loop_of(running, running.reduced.front());
    std::vector<int64_t> multiples = tiles.shape;
    multiples.resize(iterated_axes(head).size(), 1);
    schedule_.apply(Pad{head.tensor.name(), multiples});
    const TileLoops loops = cut_tile(schedule_, head, tiles, true);
    const bool has_epilogue = group_.has_epilogue();
    arrange_threads(schedule_, loops, has_epilogue ? Loops{} : Loops{step}, {}, has_epilogue);
    const LoopRef blocks = parallelise(schedule_, size_, head, loops.tiles, tiles.shape).loop;
    if (has_epilogue) {
      arrange_threads(schedule_, in_registers(running, tiles, blocks), {step});
    } else {
      schedule_.apply(CacheWrite{step});
    }
    return {blocks, step};
  }

  TileLoops in_registers(const Stage& own, const ProductTiles& tiles, const LoopRef& loop) {
    const std::string& name = own.tensor.name();
    std::vector<int64_t> multiples(iterated_axes(own).size(), 1);
    if (tiles.shape.size() > own.axes.size()) multiples.back() = tiles.shape.back();
    schedule_.apply(ComputeAt{name, loop});
    schedule_.apply(StoreIn{name, MemoryScope::Registers});
    schedule_.apply(Pad{name, multiples});
    return cut_tile(schedule_, own, tiles, false);
  }

  void place_product(const Stage& own, const ProductTiles& tiles,
                     const std::array<FactorPlace, 2>& factors, const LoopRef& step) {
    arrange_sums(schedule_, size_, own, in_registers(own, tiles, step), tiles, factors);
  }

  void place_elements(const std::string& name, const LoopRef& step) {
    const Stage own = stage(name);
    arrange_threads(schedule_, in_registers(own, tiles_of(own, keys_), step));
  }

  void place_statistic(const std::string& name, const std::string& partial, const LoopRef& step) {
    for (const Stage& own : {stage(name), stage(partial)}) {
      const Loops terms = axis_loops(own, own.reduced);
      arrange_threads(schedule_, in_registers(own, tiles_of(own, row_threads), step), {}, terms);
      if (own.tensor.name() == name) {
        schedule_.apply(by_shuffles(size_.target(), own, terms.front()));
      } else {
        for (const LoopRef& loop : terms) schedule_.apply(Unroll{loop});
      }
    }
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Group& group_;
  const OnlineSoftmaxStages& stages_;
  GpuInstructions unit_;
  /// Its position in the group's axes. The stages of a block of keys have one more before it.
  size_t query_;
  int64_t warps_ = 1;
  /// Of a block's tiles.
  int64_t keys_ = 1, columns_ = 1;
};

}  // namespace

bool schedule_attention_on_tensor_cores(Schedule& schedule, const Sizer& size, const Group& group,
                                        const OnlineSoftmaxStages& stages,
                                        GpuInstructions allowed) {
  constexpr int64_t fewest_queries = 8;
  constexpr int64_t narrowest_head = 16;
  constexpr int64_t widest_head = 128;
  const AttentionAxes roles(schedule.state(), stages);
  const Stage dots = schedule.state().stage(stages.dots).stage;
  const Stage mixes = schedule.state().stage(stages.mixes).stage;
  const auto suits_a_tile = [](const Var& axis) {
    return can_prove(narrowest_head <= axis.extent() && axis.extent() <= widest_head);
  };
  if (!roles.query || size.extent(group.core.axes[*roles.query]) < fewest_queries ||
      std::ranges::count(roles.is_column, true) != 1 || !roles.is_column.back() ||
      group.core.axes.size() + 1 != mixes.axes.size() || !suits_a_tile(mixes.axes.back()) ||
      !suits_a_tile(dots.reduced.front()) || !is_half(factor_of(mixes, 0).type()) ||
      !is_half(factor_of(dots, 0).type()))
    return false;
  // A warpgroup's values must run along their columns, and its scores have at least 32 of those.
  const Stage values = schedule.state().stage(stages.values).stage;
  const bool suits_warpgroups = runs_along(size, values.value, values.axes.back()) &&
                                size.extent(mixes.reduced.front()) >= 32;
  const GpuInstructions unit =
      choose_unit(schedule, size.target(), {mixes, dots},
                  suits_warpgroups ? allowed : std::min(allowed, GpuInstructions::Warps));
  if (unit == GpuInstructions::Plain) return false;
  TensorAttention(schedule, size, group, stages, *roles.query, unit).run(allowed);
  return true;
}

}  // namespace hone
