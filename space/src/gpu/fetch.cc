#include "gpu/fetch.h"

#include <algorithm>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/box.h"
#include "hone/target/instructions.h"

namespace hone {
namespace {

/// Whether a factor only rearranges a weight, so that storing it whole takes no more room.
bool rearranges_weight(const ScheduleState& state, const Expr& factor) {
  const std::vector<Load> loads = loads_in(factor);
  return loads.size() == 1 && state.is_layout_free(loads[0].tensor) &&
         bits_of(loads[0].tensor.type()) >= bits_of(factor.type()) &&
         std::ranges::none_of(variables_in(factor), [](const Var& var) {
           return var.is_symbol() || !var.extent().as_int();
         });
}

/// Whether the rows of a side's tile run along its width, and not along the sum.
bool runs_across(const Sizer& size, const Stage& core, const ProductTiles& tiles,
                 const ProductSide& side, bool is_weight) {
  const Expr factor = factor_of(core, side.factor);
  const bool lies_across = !is_weight && runs_along(size, factor, core.axes[side.axes.back()]);
  // A thread reads its neighbouring columns at once.
  if (!tiles.on_tensor_cores()) return is_weight ? side.neighbours > 1 : lies_across;
  // Tensor cores can transpose halves; a warpgroup's only the columns' factor, in whole rows.
  const int64_t width = tiles.shape[side.axes.back()];
  return lies_across && is_half(factor.type()) &&
         (tiles.unit == GpuInstructions::Warps
              ? width % 8 == 0
              : &side == &tiles.columns && width == side.tile() && width * 2 % tile_row_bytes == 0);
}

bool is_box(const Target& target, const Stage& copy, const std::vector<int64_t>& tile) try {
  constexpr int64_t most_rows = 256;
  std::vector<Span> region;
  for (const Var& axis : copy.axes) {
    const int64_t extent = tile[region.size()];
    region.push_back({Var("tile", ceil_div(axis.extent(), extent)) * extent, extent});
  }
  static_cast<void>(box_of(copy, region));
  const auto copies_type = [&](const Instruction* row) {
    return row->source != Instruction::Source::Slice &&
           row->formula().tensor.type() == copy.tensor.type();
  };
  const int64_t rows = tile.end()[-2];
  return size_of(copy.tensor.type(), tile.back()) % tile_row_bytes == 0 && rows % 8 == 0 &&
         rows <= most_rows && std::ranges::any_of(instructions_of(target), copies_type);
} catch (const Refusal&) {
  return false;
}

}  // namespace

FactorTile cache_factor(Schedule& schedule, const Sizer& size, const Stage& core,
                        const ProductTiles& tiles, const ProductSide& side) {
  const std::string& name = core.tensor.name();
  const Expr factor = factor_of(core, side.factor);
  const bool is_weight = rearranges_weight(schedule.state(), factor);
  const bool is_transposed = runs_across(size, core, tiles, side, is_weight);
  const Var& depth = core.reduced[tiles.depth_axis];
  const Var& width = core.axes[side.axes.back()];

  std::vector<Var> axes;
  for (const auto* list : {&core.reduced, &core.axes}) {
    std::ranges::copy_if(*list, std::back_inserter(axes), [&](const Var& axis) {
      return uses(factor, axis) && axis != depth && axis != width;
    });
  }
  axes.insert(axes.end(), {is_transposed ? depth : width, is_transposed ? width : depth});
  const std::vector<Var> all = iterated_axes(core);
  FactorTile tile{{.is_transposed = is_transposed}};
  std::vector<std::string> names;
  Layout as_it_is;
  for (const Var& axis : axes) {
    names.push_back(axis.name());
    as_it_is.push_back({std::ssize(as_it_is), 1});
    tile.shape.push_back(tiles.shape[position_of(axis, all)]);
  }
  tile.bytes = product_of(tile.shape) * size_of(factor.type());
  tile.place.stage = schedule.apply(CacheFactor{name, side.factor, names});

  // A weight that lies in another order is prepared in this one.
  const Stage& copy = schedule.state().stage(tile.place.stage).stage;
  const auto* load = copy.value.as<Load>();
  if (is_weight && (load == nullptr || load->indices != as_indices(copy.axes)) &&
      (tiles.on_tensor_cores() ||
       (load != nullptr && std::ranges::is_permutation(load->indices, as_indices(copy.axes))))) {
    schedule.apply(RewriteLayout{name, tile.place.stage, as_it_is});
    tile.place.stage = schedule.apply(CacheFactor{name, side.factor, names});
  }
  return tile;
}

Fetcher::Fetcher(Schedule& schedule, const Sizer& size, const Stage& core,
                 const ProductTiles& tiles, GpuInstructions allowed,
                 const std::vector<FactorTile>& factors)
    : schedule_(schedule), size_(size), core_(core), tiles_(tiles), allowed_(allowed) {
  const auto suits_engine = [&](const FactorTile& factor) {
    return is_box(size.target(), schedule.state().stage(factor.place.stage).stage, factor.shape);
  };
  is_in_bulk_ =
      allowed == GpuInstructions::Warpgroups && tiles.on_tensor_cores() &&
      std::ranges::all_of(factors, suits_engine) &&
      schedule.sample_category(decision_of(core, "bulk"), {0, 1}, 1, std::array{0.3, 1.0}) != 0;
}

void Fetcher::fetch(const FactorTile& factor, const LoopRef& loop) {
  const std::string& name = factor.place.stage;
  schedule_.apply(ComputeAt{name, loop});
  keep_tiles_whole(schedule_, name);
  const Stage copy = schedule_.state().stage(name).stage;
  lay_out(copy, factor.shape);
  if (is_in_bulk_) return schedule_.apply(BulkCopy{name});
  fetch_by_threads(copy, factor.shape);
}

void Fetcher::pipeline(const LoopRef& loop, int64_t steps, int64_t bytes, int64_t room) {
  constexpr int64_t deepest = 8;
  // A producer runs on into its block's next tile.
  const int64_t most = std::min({deepest, room / bytes, is_in_bulk_ ? deepest : steps});
  if (most <= 1) return;
  std::vector<int64_t> options(most);
  std::iota(options.begin(), options.end(), 1);
  // Fetching ahead pays where a fetch needs no registers, and so does not wait. A small block
  // leaves room for a second one.
  const bool is_large =
      tiles_.threads() > warpgroup_size && tiles_.unit == GpuInstructions::Warpgroups;
  const int64_t fitting = std::max<int64_t>(2, (is_large ? room : room / 2) / bytes);
  const bool pays = allowed_ != GpuInstructions::Plain && size_.target().gpu.capability >= 80;
  const int64_t usual = is_in_bulk_ ? 6 : tiles_.on_tensor_cores() ? 3 : 2;
  const int64_t depth = sample_near(schedule_, decision_of(core_, "pipeline"), options,
                                    pays ? std::min(usual, fitting) : 1);
  if (depth > 1) schedule_.apply(Pipeline{loop, depth});
}

/// Either a swizzle or a gap after each row keeps a column out of any one bank.
void Fetcher::lay_out(const Stage& copy, const std::vector<int64_t>& tile) {
  const std::string& name = copy.tensor.name();
  const int64_t row_bytes = tile.back() * size_of(copy.tensor.type());
  const int64_t swizzle = std::gcd(row_bytes, tile_row_bytes);
  const bool must_swizzle = is_in_bulk_ || tiles_.unit == GpuInstructions::Warpgroups;
  const bool can_swizzle = swizzle >= 32 && tile.end()[-2] % 8 == 0;
  if (must_swizzle ||
      (can_swizzle && schedule_.sample_flag(name + ".swizzle", tiles_.on_tensor_cores())))
    return schedule_.apply(Swizzle{name, swizzle});
  schedule_.apply(StoreIn{name, MemoryScope::Shared});
  const bool has_gap =
      row_bytes % widest_access_bytes == 0 && schedule_.sample_flag(name + ".gap", true);
  schedule_.apply(SpaceRows{name, has_gap ? widest_access_bytes / size_of(copy.tensor.type()) : 0});
}

/// All threads fetch together, along whichever axis the source is contiguous in.
void Fetcher::fetch_by_threads(const Stage& copy, const std::vector<int64_t>& tile) {
  const int64_t widest = widest_access_bytes / size_of(copy.tensor.type());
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
      return tile.back() % count != 0 || simplify(contiguous->extent() % count) != 0;
    });
    lanes = sample_near(schedule_, copy.tensor.name() + ".lanes", options, widest);
    if (lanes > 1) std::tie(loops.back(), lane) = schedule_.apply(Split{loops.back(), lanes});
  } else if (contiguous != copy.axes.end()) {
    const auto moved = loops.begin() + (contiguous - copy.axes.begin());
    std::rotate(moved, moved + 1, loops.end());
    schedule_.apply(Reorder{loops});
  }
  const Turns turns = take_turns(schedule_, loops, tiles_.threads());
  if (size_.target().device == DeviceKind::Cuda) schedule_.apply(Unroll{turns.turn});
  if (lanes == 1) return;
  const auto direct = as_direct_copy(schedule_.state(), size_.target(), copy, lanes, lane);
  if (direct && allowed_ != GpuInstructions::Plain) return schedule_.apply(*direct);
  schedule_.apply(Vectorize{lane});
}

}  // namespace hone
