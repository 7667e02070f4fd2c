#include "gpu/product_tiles.h"

#include <algorithm>
#include <cmath>

#include "hone/core/arithmetic.h"
#include "hone/cost_model/estimates.h"
#include "hone/ir/product.h"

namespace hone {
namespace {

std::vector<size_t> axes_of_side(const Stage& core, int64_t factor) {
  std::vector<size_t> axes = as_product(core).value().own_axes.at(factor);
  if (axes.size() > 2) axes.erase(axes.begin(), axes.end() - 2);
  return axes;
}

class TileChooser {
 public:
  TileChooser(Schedule& schedule, const Sizer& size, const Group& group,
              const std::optional<BlockPart>& part, GpuInstructions unit, int64_t run)
      : schedule_(schedule),
        size_(size),
        core_(group.core),
        part_(part),
        run_(run),
        hosts_product_(!part && hosts_product(schedule.state(), size, group)) {
    const int64_t across = column_factor(size, group);
    tiles_.rows = {1 - across, axes_of_side(core_, 1 - across), 8};
    tiles_.columns = {across, axes_of_side(core_, across), 4};
    tiles_.unit = unit;
  }

  ProductTiles choose() && {
    const ProductTiles best = cheapest();
    for (auto [side, preferred, name] : {std::tuple(&tiles_.rows, &best.rows, "row"),
                                         std::tuple(&tiles_.columns, &best.columns, "column")}) {
      side->registers = sample_near(schedule_, decision_of(core_, std::string(name) + "_registers"),
                                    register_options(*side), preferred->registers);
      side->warps = sample_near(schedule_, decision_of(core_, std::string(name) + "_warps"),
                                warp_options(*side), preferred->warps);
    }
    ProductSide& columns = tiles_.columns;
    columns.neighbours =
        tiles_.on_tensor_cores()
            ? 2
            : sample_near(schedule_, decision_of(core_, "neighbours"),
                          powers_of_two(1, std::min<int64_t>(4, columns.registers)), 4);
    tiles_.shape = shape_of(tiles_);
    choose_depth();
    return std::move(tiles_);
  }

 private:
  [[nodiscard]] int64_t extent(size_t axis) const { return size_.extent(core_.axes[axis]); }

  [[nodiscard]] int64_t reach(const ProductSide& side) const {
    int64_t elements = 1;
    for (const size_t axis : side.axes) elements *= power_above(extent(axis));
    return elements;
  }
  [[nodiscard]] std::vector<int64_t> register_options(const ProductSide& side) const {
    const int64_t needed = reach(side) / side.lanes;
    const bool is_across = side.factor == tiles_.columns.factor;
    if (tiles_.unit == GpuInstructions::Warpgroups) {
      if (!is_across) return {2};
      std::vector<int64_t> options =
          powers_of_two(std::max<int64_t>(8, run_), std::min<int64_t>(64, needed));
      // 192 columns often fill the last wave of blocks better.
      if (options.back() == 64 && side.axes.size() == 1) options.insert(options.end() - 1, 48);
      return options;
    }
    if (!tiles_.on_tensor_cores()) return powers_of_two(1, std::min<int64_t>(8, needed));
    return powers_of_two(is_across ? run_ : 2, std::min(64 / side.lanes, needed));
  }
  [[nodiscard]] std::vector<int64_t> warp_options(const ProductSide& side) const {
    // One or two warpgroups lie below each other.
    if (tiles_.unit == GpuInstructions::Warpgroups)
      return side.factor == tiles_.columns.factor
                 ? std::vector<int64_t>{1}
                 : powers_of_two(4, std::min<int64_t>(8, reach(side) / 16));
    return powers_of_two(1, std::min<int64_t>(4, reach(side) / side.lanes / side.registers));
  }

  /// Shares each side's tile between its two axes, so that the least is left over.
  [[nodiscard]] std::vector<int64_t> shape_of(const ProductTiles& tiles) const {
    std::vector<int64_t> shape(core_.axes.size() + core_.reduced.size(), 1);
    for (const ProductSide* side : {&tiles.rows, &tiles.columns}) {
      const size_t outer = side->axes.front();
      const size_t inner = side->axes.back();
      const auto count = [&](int64_t width) {
        return std::pair(
            ceil_div(extent(inner), width) * ceil_div(extent(outer), side->tile() / width), -width);
      };
      const int64_t width = outer == inner
                                ? side->tile()
                                : std::ranges::min(powers_of_two(1, side->tile()), {}, count);
      shape[outer] = side->tile() / width;
      shape[inner] = width;
    }
    return shape;
  }

  /// A long sum keeps a total beside each accumulator.
  [[nodiscard]] bool is_long_sum() const {
    const int64_t run =
        schedule_.state().stage(core_.tensor.name()).longest_run.value_or(longest_run_of_products);
    return is_float(core_.tensor.type()) &&
           element_count(extents_of(core_.reduced)).range().max > run;
  }

  [[nodiscard]] double cost(const ProductTiles& tiles) const {
    constexpr int64_t most_long_sums = 64;
    if (is_long_sum() && tiles.rows.registers * tiles.columns.registers > most_long_sums)
      return HUGE_VAL;
    const auto side = [](const ProductSide& of) {
      return GpuProductEstimate::Side{of.warps, of.registers, of.tile()};
    };
    GpuProductEstimate estimate{.rows = side(tiles.rows),
                                .columns = side(tiles.columns),
                                .unit = tiles.unit,
                                .prevents_fusion = hosts_product_ && !has_room_for_scores(tiles)};
    if (part_) estimate.enclosing_threads = part_->threads;
    const std::vector<int64_t> shape = shape_of(tiles);
    for (size_t axis = 0; axis < core_.axes.size(); ++axis)
      estimate.blocks *= static_cast<double>(ceil_div(extent(axis), shape[axis]));
    return estimate.cycles(size_.target());
  }

  /// Attention computes its scores within the blocks of its second product, if each block takes all
  /// the columns, and few enough rows.
  [[nodiscard]] bool has_room_for_scores(const ProductTiles& tiles) const {
    const double scores =
        static_cast<double>(tiles.rows.tile()) * size_.volume(core_.reduced) * sizeof(float);
    return 2 * scores <= static_cast<double>(usual_shared_bytes(size_)) &&
           tiles.columns.tile() >= reach(tiles.columns);
  }

  [[nodiscard]] ProductTiles cheapest() const {
    const int64_t most_threads = block_sizes(size_, 256).back();
    const auto choices = [&](ProductSide side) {
      std::vector<ProductSide> all;
      for (const int64_t registers : register_options(side)) {
        side.registers = registers;
        for (const int64_t warps : warp_options(side)) all.emplace_back(side).warps = warps;
      }
      return all;
    };
    ProductTiles best = tiles_;
    double least = HUGE_VAL;
    for (const ProductSide& rows : choices(tiles_.rows)) {
      for (const ProductSide& columns : choices(tiles_.columns)) {
        const ProductTiles tiles{rows, columns, tiles_.unit};
        if (tiles.threads() > most_threads || cost(tiles) >= least) continue;
        least = cost(tiles);
        best = tiles;
      }
    }
    return best;
  }

  /// The reduction is fetched along its longest axis, and where that is short, along others too.
  void choose_depth() {
    constexpr int64_t usual_bytes = 64;
    const int64_t element = size_of(factor_of(core_, 0).type());
    const auto longest = std::ranges::max_element(
        core_.reduced, {}, [&](const Var& axis) { return size_.extent(axis); });
    tiles_.depth_axis = longest - core_.reduced.begin();
    const int64_t whole = size_.extent(*longest);
    if (tiles_.unit == GpuInstructions::Warpgroups) {
      tiles_.shape[core_.axes.size() + tiles_.depth_axis] = tile_row_bytes / element;
      return;
    }
    const int64_t least = tiles_.on_tensor_cores() ? warp_product_bytes / element : 4;
    std::vector<int64_t> options =
        powers_of_two(least, std::min(4 * usual_bytes / element, power_above(whole)));
    const bool is_short = !tiles_.on_tensor_cores() && longest->extent().as_int() && whole < 8;
    if (is_short) options = {whole};

    // Both factors, with their gaps, must fit twice over; within another's block, in a part of it.
    const int64_t room = usual_shared_bytes(size_) / (part_ || hosts_product_ ? 5 : 2);
    const int64_t most_bytes =
        room / (tiles_.rows.tile() + tiles_.columns.tile()) - widest_access_bytes;
    // Plain threads load the terms of a step ahead, and more of those would not fit their
    // registers.
    const int64_t step_bytes =
        tiles_.on_tensor_cores() ? usual_bytes : std::min(usual_bytes, 32 * element);
    const int64_t preferred =
        power_above(std::clamp<int64_t>(most_bytes, 1, step_bytes) + 1) / 2 / element;
    int64_t depth = sample_near(schedule_, decision_of(core_, "depth"), options, preferred);
    tiles_.shape[core_.axes.size() + tiles_.depth_axis] = depth;
    for (size_t k = core_.reduced.size(); is_short && k-- > 0;) {
      const std::optional<int64_t> other = core_.reduced[k].extent().as_int();
      if (k == tiles_.depth_axis || !other || depth * *other > 2 * preferred) continue;
      depth *= tiles_.shape[core_.axes.size() + k] = *other;
    }
  }

  Schedule& schedule_;
  const Sizer& size_;
  const Stage& core_;
  const std::optional<BlockPart>& part_;
  int64_t run_;
  bool hosts_product_;
  ProductTiles tiles_;
};

}  // namespace

Expr factor_of(const Stage& core, int64_t factor) {
  return as_product(core).value().stored(factor);
}

bool is_tiled_product(const Sizer& size, const Stage& core) {
  const std::optional<Product> product = as_product(core);
  const auto is_long = [&](size_t axis) { return size.extent(core.axes[axis]) > 1; };
  return product && product->contracts && !core.scan_axis &&
         std::ranges::any_of(axes_of_side(core, 0), is_long) &&
         std::ranges::any_of(axes_of_side(core, 1), is_long);
}

int64_t column_factor(const Sizer& size, const Group& group) {
  const auto least_stride = [&](int64_t factor) {
    return size(group.head.tensor.strides()[axes_of_side(group.core, factor).back()]);
  };
  return least_stride(0) < least_stride(1) ? 0 : 1;
}

bool hosts_product(const ScheduleState& state, const Sizer& size, const Group& group) {
  return std::ranges::any_of(earlier_reductions(state, group), [&](const Tensor& earlier) {
    return is_tiled_product(size, state.stage(earlier.name()).stage);
  });
}

ProductTiles choose_product_tiles(Schedule& schedule, const Sizer& size, const Group& group,
                                  const std::optional<BlockPart>& part, GpuInstructions unit,
                                  int64_t run) {
  return TileChooser(schedule, size, group, part, unit, run).choose();
}

}  // namespace hone
