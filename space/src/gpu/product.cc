// A convolution goes the same way as a matrix product, with a row for each pixel of its tile:
//   blocks
//     for each step of the sum: a tile of each factor is fetched into shared memory
//                               each thread adds to its own sums
//     each thread finishes and stores its sums
#include <algorithm>

#include "gpu/fetch.h"
#include "gpu/product_forms.h"
#include "gpu/tile_loops.h"
#include "hone/core/arithmetic.h"

namespace hone {
namespace {

class ProductScheduler {
 public:
  /// Each thread stores `run` neighbouring columns at once, if it has an epilogue.
  ProductScheduler(Schedule& schedule, const Sizer& size, const Group& group, ProductTiles tiles,
                   int64_t run)
      : schedule_(schedule), size_(size), group_(group), tiles_(std::move(tiles)), run_(run) {}

  std::optional<Blocks> run(GpuInstructions allowed, bool is_whole) {
    const auto& [head, core] = group_;
    const std::vector factors{cache_factor(schedule_, size_, core, tiles_, tiles_.rows),
                              cache_factor(schedule_, size_, core, tiles_, tiles_.columns)};
    const std::vector<int64_t> tile(tiles_.shape.begin(),
                                    tiles_.shape.begin() + std::ssize(core.axes));
    pad(tile);

    const TileLoops outer = cut_head(is_whole);
    const SumLoops sum =
        arrange_sums(schedule_, size_, core,
                     group_.has_epilogue() ? cut_tile(schedule_, core, tiles_, false) : outer,
                     tiles_, {factors[0].place, factors[1].place});
    const TaskLoop blocks = is_whole ? parallelise(schedule_, size_, head, outer.tiles, tile)
                                     : TaskLoop{outer.tiles.back()};
    if (group_.has_epilogue()) {
      schedule_.apply(ComputeAt{core.tensor.name(), blocks.loop});
      schedule_.apply(StoreIn{core.tensor.name(), MemoryScope::Registers});
    } else {
      schedule_.apply(CacheWrite{sum.step});
    }

    Fetcher fetcher(schedule_, size_, core, tiles_, allowed, factors);
    for (const FactorTile& factor : factors) fetcher.fetch(factor, sum.step);
    if (!is_whole) return std::nullopt;
    // A few bytes are left for the ring's barriers.
    fetcher.pipeline(sum.step, sum.steps, factors[0].bytes + factors[1].bytes,
                     size_.target().gpu.shared_bytes - 1024);
    if (!fetcher.is_in_bulk()) return Blocks{blocks, tiles_.threads()};
    persist(blocks);
    return std::nullopt;  // the engine reads only what has been computed whole
  }

 private:
  void pad(const std::vector<int64_t>& tile) {
    std::vector<int64_t> multiples = tiles_.shape;
    if (group_.has_epilogue()) {
      schedule_.apply(Pad{group_.head.tensor.name(), tile});
      std::fill_n(multiples.begin(), tile.size(), 1);
    }
    schedule_.apply(Pad{group_.core.tensor.name(), multiples});
  }

  TileLoops cut_head(bool is_whole) {
    ProductTiles stored = tiles_;
    stored.columns.neighbours = std::max(run_, tiles_.columns.neighbours);
    TileLoops loops = cut_tile(schedule_, group_.head, stored, true);
    if (is_whole) order_blocks(loops.tiles);
    if (group_.has_epilogue())
      arrange_threads(schedule_, loops, {}, {}, stored.columns.neighbours > 1);
    return loops;
  }

  /// Blocks that run at the same time take a band of a few columns of tiles, so that both factors
  /// stay in the last cache.
  void order_blocks(Loops& tiles) {
    constexpr int64_t usual_band = 8;
    const size_t axis = tiles_.columns.axes.back();
    const int64_t count =
        ceil_div(group_.head.axes[axis].extent().as_int().value_or(1), tiles_.shape[axis]);
    if (count <= usual_band) return;
    std::vector<int64_t> options;
    for (int64_t band = 2; band < count && band <= 2 * usual_band; ++band) {
      if (count % band == 0) options.push_back(band);
    }
    options.push_back(count);
    const int64_t band =
        sample_near(schedule_, decision_of(group_.core, "band"), options, usual_band);
    if (band == count) return;
    const auto [bands, within] = schedule_.apply(Split{tiles[axis], band});
    tiles.erase(tiles.begin() + static_cast<ptrdiff_t>(axis));
    tiles.insert(tiles.begin() + static_cast<ptrdiff_t>(std::min(axis, tiles_.rows.axes.front())),
                 bands);
    tiles.push_back(within);
  }

  /// Decides how many blocks stay on each multiprocessor; with 0, there is one for each tile.
  void persist(const TaskLoop& blocks) {
    const int64_t processors = size_.target().gpu.processors;
    if (product_of(blocks.counts) <= processors) return;
    const int64_t each = schedule_.sample_category(decision_of(group_.core, "persist"), {0, 1, 2},
                                                   tiles_.threads() > warpgroup_size ? 1 : 2);
    if (each > 0) schedule_.apply(Persist{blocks.loop, each * processors});
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Group& group_;
  ProductTiles tiles_;
  int64_t run_;
};

}  // namespace

std::optional<Blocks> schedule_product(Schedule& schedule, const Sizer& whole, Group group,
                                       const std::optional<BlockPart>& part,
                                       GpuInstructions allowed) {
  const bool is_alone = !part && !hosts_product(schedule.state(), whole, group);
  if (!is_alone) allowed = std::min(allowed, GpuInstructions::Warps);
  const GpuInstructions unit = choose_unit(schedule, whole.target(), {group.core}, allowed);
  Interleaved own{is_alone ? with_joined_axes(schedule, whole, group, unit) : std::move(group), 1};
  if (unit != GpuInstructions::Plain)
    own = is_alone ? with_wide_stores(schedule, whole, own.group) : Interleaved{own.group};

  Sizer size = whole;
  for (size_t axis = 0; part && axis < part->shape.size(); ++axis)
    size = size.narrowed(own.group.core.axes[axis], part->shape[axis]);
  ProductTiles tiles = choose_product_tiles(schedule, size, own.group, part, unit, own.run);
  return ProductScheduler(schedule, size, own.group, std::move(tiles), own.run).run(allowed, !part);
}

}  // namespace hone
