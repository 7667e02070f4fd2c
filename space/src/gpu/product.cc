// A convolution goes the same way as a matrix product, with a row for each pixel of its tile:
//   blocks
//     for each step of the sum: all threads fetch a tile of each factor into shared memory
//                               each thread adds to its own sums
//     each thread finishes and stores its sums
#include <algorithm>
#include <map>
#include <numeric>

#include "gpu/instructions.h"
#include "gpu/product_tiles.h"
#include "hone/core/arithmetic.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// A stage's loops within one tile, by what they do.
struct TileLoops {
  Loops tiles, threads, registers;
};

/// Cuts the axes of one side, from the inside, into neighbours, lanes, registers and warps.
/// Each of those may come from both axes. The results list their outer loops first.
std::array<Loops, 4> cut_side(Schedule& schedule, const ProductSide& side,
                              const std::vector<int64_t>& shape, const Loops& axes) {
  const std::array sizes{side.neighbours, side.lanes, side.registers / side.neighbours, side.warps};
  std::array<Loops, 4> loops;
  size_t role = 0;
  int64_t wanted = sizes[0];
  for (size_t i = side.axes.size(); i-- > 0;) {
    LoopRef rest = axes[side.axes[i]];
    for (int64_t left = shape[side.axes[i]]; left > 1;) {
      while (wanted == 1) wanted = sizes.at(++role);
      const int64_t taken = std::min(wanted, left);
      LoopRef loop = rest;
      if (taken < left) std::tie(rest, loop) = schedule.apply(Split{rest, taken});
      loops[role].insert(loops[role].begin(), loop);
      wanted /= taken;
      left /= taken;
    }
  }
  return loops;
}

/// The head and the core are cut alike, so that a thread finds its sums in its own registers.
/// `is_whole` is false for a stage that already covers just one tile.
TileLoops cut_tile(Schedule& schedule, const Stage& stage, const ProductTiles& tiles,
                   bool is_whole) {
  Loops axes = axis_loops(stage, stage.axes);
  TileLoops loops;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (tiles.shape[axis] == 1) {
      loops.tiles.push_back(axes[axis]);
    } else if (is_whole) {
      std::tie(loops.tiles.emplace_back(), axes[axis]) =
          schedule.apply(Split{axes[axis], tiles.shape[axis]});
    }
  }
  const auto [row_neighbours, row_lanes, rows, row_warps] =
      cut_side(schedule, tiles.rows, tiles.shape, axes);
  const auto [neighbours, column_lanes, columns, column_warps] =
      cut_side(schedule, tiles.columns, tiles.shape, axes);
  loops.threads = joined({row_warps, column_warps, row_lanes, column_lanes});
  loops.registers = joined({rows, row_neighbours, columns, neighbours});
  return loops;
}

class ProductScheduler {
 public:
  ProductScheduler(Schedule& schedule, const Sizer& size, const Group& group, ProductTiles tiles)
      : schedule_(schedule),
        size_(size),
        head_(group.head),
        core_(group.core),
        tiles_(std::move(tiles)) {}

  std::optional<Blocks> run(bool has_epilogue, bool is_whole) {
    const std::array copies{cache_factor(tiles_.rows), cache_factor(tiles_.columns)};
    const auto depths = tiles_.shape.begin() + std::ssize(core_.axes);
    const std::vector<int64_t> tile(tiles_.shape.begin(), depths);
    std::vector<int64_t> multiples = tiles_.shape;
    if (has_epilogue) {
      schedule_.apply(Pad{head_.tensor.name(), tile});
      std::fill_n(multiples.begin(), tile.size(), 1);
    }
    schedule_.apply(Pad{core_.tensor.name(), multiples});

    const TileLoops outer = cut_tile(schedule_, head_, tiles_, true);
    if (has_epilogue) arrange_epilogue(outer);
    const LoopRef step =
        arrange_sums(has_epilogue ? cut_tile(schedule_, core_, tiles_, false) : outer,
                     {depths, tiles_.shape.end()}, copies[0]);
    const TaskLoop blocks = is_whole ? parallelise(schedule_, size_, head_, outer.tiles, tile)
                                     : TaskLoop{outer.tiles.back()};
    if (has_epilogue) {
      schedule_.apply(ComputeAt{core_.tensor.name(), blocks.loop});
      schedule_.apply(StoreIn{core_.tensor.name(), MemoryScope::Registers});
    } else {
      schedule_.apply(CacheWrite{step});
    }
    for (const std::string& copy : copies) fetch(copy, step);
    pipeline(step, is_whole);
    return is_whole ? std::optional(Blocks{blocks, tiles_.threads()}) : std::nullopt;
  }

 private:
  void bind_threads(const Loops& loops) { schedule_.apply(BindThreads{fused(schedule_, loops)}); }

  /// Fetching ahead pays where a fetch needs no registers, and so does not wait.
  void pipeline(const LoopRef& step, bool is_whole) {
    constexpr int64_t deepest = 4;
    if (steps_ == 1) return;
    std::vector<int64_t> options(std::min(steps_, deepest));
    std::iota(options.begin(), options.end(), 1);
    const bool pays = is_whole && size_.target().gpu.capability >= 80;
    const int64_t depth =
        schedule_.sample_category(decision_of(core_, "pipeline"), options, pays ? 2 : 1);
    if (depth > 1) schedule_.apply(Pipeline{step, depth});
  }

  void arrange_epilogue(const TileLoops& loops) {
    schedule_.apply(Reorder{joined({loops.tiles, loops.threads, loops.registers})});
    bind_threads(loops.threads);
    for (const LoopRef& loop : loops.registers) {
      if (loop == loops.registers.back() && tiles_.columns.neighbours > 1) {
        schedule_.apply(Vectorize{loop});
      } else {
        schedule_.apply(Unroll{loop});
      }
    }
  }

  /// Returns the loop over the steps of the sum.
  LoopRef arrange_sums(const TileLoops& loops, const std::vector<int64_t>& depths,
                       const std::string& row_factor) {
    Loops terms = axis_loops(core_, core_.reduced);
    const std::vector<size_t> order = order_with(terms.size(), tiles_.depth_axis, terms.size() - 1);
    const Loops steps = split_axes(schedule_, terms, order, depths, Tail::Clamp);
    Loops within;
    for (const size_t k : order) {
      within.push_back(terms[k]);
      steps_ *= ceil_div(size_.extent(core_.reduced[k]), depths[k]);
    }
    if (tiles_.on_tensor_cores) {
      const auto [outer, inner] = schedule_.apply(
          Split{within.back(), warp_product_bytes / size_of(factor_of(core_, 0).type())});
      within.back() = outer;
      within.push_back(inner);
    }
    schedule_.apply(Reorder{joined({loops.tiles, steps, loops.threads, within, loops.registers})});
    bind_threads(loops.threads);
    for (const LoopRef& loop : loops.registers) schedule_.apply(Unroll{loop});
    if (tiles_.on_tensor_cores) {
      const Stage& cached = schedule_.state().stage(core_.tensor.name()).stage;
      schedule_.apply(on_tensor_cores(size_.target(), cached, row_factor, tiles_, within.back()));
      within.pop_back();
    }
    if (schedule_.sample_flag(decision_of(core_, "unroll"),
                              size_.target().device == DeviceKind::Cuda)) {
      for (const LoopRef& loop : within) schedule_.apply(Unroll{loop});
    }
    return fused(schedule_, steps);
  }

  /// Gives one factor a stage, in the order in which shared memory will hold it.
  std::string cache_factor(const ProductSide& side) {
    const Expr factor = factor_of(core_, side.factor);
    const auto* load = factor.as<Load>();
    const bool is_weight = load != nullptr && schedule_.state().is_layout_free(load->tensor);
    const Var& depth = core_.reduced[tiles_.depth_axis];
    const Var& width = core_.axes[side.axes.back()];
    // Tensor cores read along the sum. Otherwise a thread reads its neighbouring columns at once.
    const bool by_width = !tiles_.on_tensor_cores &&
                          (is_weight ? side.neighbours > 1 : runs_along(size_, factor, width));

    std::vector<Var> axes;
    for (const auto* list : {&core_.reduced, &core_.axes}) {
      std::ranges::copy_if(*list, std::back_inserter(axes), [&](const Var& axis) {
        return uses(factor, axis) && axis != depth && axis != width;
      });
    }
    axes.insert(axes.end(), {by_width ? depth : width, by_width ? width : depth});
    std::vector<std::string> names;
    Layout layout;
    for (const Var& axis : axes) {
      names.push_back(axis.name());
      if (const auto dim = is_weight ? dimension_of(*load, axis) : std::nullopt)
        layout.push_back({*dim, 1});
    }
    std::string copy = schedule_.apply(CacheFactor{core_.tensor.name(), side.factor, names});
    if (is_weight && layout.size() == load->tensor.rank() &&
        !std::ranges::is_sorted(layout, {}, &PackedDim::dim)) {
      schedule_.apply(RewriteLayout{copy, load->tensor.name(), layout});
    }
    std::vector<Var> all = core_.axes;
    all.insert(all.end(), core_.reduced.begin(), core_.reduced.end());
    for (const Var& axis : axes)
      copy_tiles_[copy].push_back(tiles_.shape[std::ranges::find(all, axis) - all.begin()]);
    return copy;
  }

  /// All threads fetch together, along whichever axis the source is contiguous in.
  void fetch(const std::string& name, const LoopRef& step) {
    schedule_.apply(ComputeAt{name, step});
    schedule_.apply(StoreIn{name, MemoryScope::Shared});
    keep_tiles_whole(schedule_, name);
    const Stage copy = schedule_.state().stage(name).stage;
    const int64_t widest = widest_access_bytes / size_of(copy.tensor.type());
    const std::vector<int64_t>& tile = copy_tiles_.at(name);
    const int64_t row = tile.back();
    schedule_.apply(SpaceRows{
        name, row % widest == 0 && schedule_.sample_flag(name + ".gap", true) ? widest : 0});

    Loops loops = axis_loops(copy, copy.axes);
    auto contiguous = copy.axes.end();
    int64_t longest = 1;
    for (size_t axis = 0; axis < tile.size(); ++axis) {
      if (tile[axis] <= longest || !runs_along(size_, copy.value, copy.axes[axis])) continue;
      longest = tile[axis];
      contiguous = copy.axes.begin() + static_cast<ptrdiff_t>(axis);
    }
    LoopRef lane;
    int64_t lanes = 1;
    if (contiguous == copy.axes.end() - 1) {
      std::vector<int64_t> options = powers_of_two(1, widest);
      std::erase_if(options, [&](int64_t count) {
        return row % count != 0 || simplify(contiguous->extent() % count) != 0;
      });
      lanes = sample_near(schedule_, name + ".lanes", options, widest);
      if (lanes > 1) std::tie(loops.back(), lane) = schedule_.apply(Split{loops.back(), lanes});
    } else if (contiguous != copy.axes.end()) {
      const auto moved = loops.begin() + (contiguous - copy.axes.begin());
      std::rotate(moved, moved + 1, loops.end());
      schedule_.apply(Reorder{loops});
    }
    const Turns turns = take_turns(schedule_, loops, tiles_.threads());
    if (size_.target().device == DeviceKind::Cuda) schedule_.apply(Unroll{turns.turn});
    if (lanes == 1) return;
    if (const auto direct = as_direct_copy(schedule_.state(), size_.target(), copy, lanes, lane)) {
      schedule_.apply(*direct);
    } else {
      schedule_.apply(Vectorize{lane});
    }
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Stage& head_;
  const Stage& core_;
  ProductTiles tiles_;
  int64_t steps_ = 1;
  std::map<std::string, std::vector<int64_t>> copy_tiles_;
};

}  // namespace

std::optional<Blocks> schedule_product(Schedule& schedule, const Sizer& whole, const Group& group,
                                       const std::optional<BlockPart>& part) {
  Sizer size = whole;
  for (size_t axis = 0; part && axis < part->shape.size(); ++axis)
    size = size.narrowed(group.core.axes[axis], part->shape[axis]);
  ProductTiles tiles = choose_product_tiles(schedule, size, group, part);
  return ProductScheduler(schedule, size, group, std::move(tiles)).run(group.has_epilogue(), !part);
}

}  // namespace hone
