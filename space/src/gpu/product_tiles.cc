#include "gpu/product_tiles.h"

#include <algorithm>
#include <cmath>

#include "gpu/instructions.h"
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
              const std::optional<BlockPart>& part)
      : schedule_(schedule), size_(size), head_(group.head), core_(group.core), part_(part) {
    // The columns are the side along which the result lies in memory.
    const auto least_stride = [&](int64_t factor) {
      return size(head_.tensor.strides()[axes_of_side(core_, factor).back()]);
    };
    const int64_t across = least_stride(0) < least_stride(1) ? 0 : 1;
    tiles_.rows = {1 - across, axes_of_side(core_, 1 - across), 8};
    tiles_.columns = {across, axes_of_side(core_, across), 4};
    tiles_.on_tensor_cores = suits_tensor_cores(size.target(), core_) &&
                             schedule.sample_category(decision_of(core_, "tensor_cores"), {0, 1}, 1,
                                                      std::array{0.1, 1.0}) != 0;
    for (const Tensor& earlier : earlier_reductions(schedule.state(), group)) {
      hosts_product_ =
          hosts_product_ ||
          (!part && is_tiled_product(size, schedule.state().stage(earlier.name()).stage));
    }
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
        tiles_.on_tensor_cores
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
    const int64_t most = tiles_.on_tensor_cores ? 64 / side.lanes : 8;
    return powers_of_two(tiles_.on_tensor_cores ? 2 : 1, std::min(most, reach(side) / side.lanes));
  }
  [[nodiscard]] std::vector<int64_t> warp_options(const ProductSide& side) const {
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

  [[nodiscard]] double cost(const ProductTiles& tiles) const {
    const auto side = [](const ProductSide& of) {
      return GpuProductEstimate::Side{of.warps, of.registers, of.tile()};
    };
    GpuProductEstimate estimate{.rows = side(tiles.rows),
                                .columns = side(tiles.columns),
                                .on_tensor_cores = tiles.on_tensor_cores,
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
    return 2 * scores <= static_cast<double>(size_.target().gpu.shared_bytes) &&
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
        const ProductTiles tiles{rows, columns, tiles_.on_tensor_cores};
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
    const int64_t least = tiles_.on_tensor_cores ? warp_product_bytes / element : 4;
    std::vector<int64_t> options =
        powers_of_two(least, std::min(4 * usual_bytes / element, power_above(whole)));
    const bool is_short = !tiles_.on_tensor_cores && longest->extent().as_int() && whole < 8;
    if (is_short) options = {whole};

    // Both factors, with their gaps, must fit twice over; within another's block, in a part of it.
    const int64_t room = size_.target().gpu.shared_bytes / (part_ || hosts_product_ ? 5 : 2);
    const int64_t most_bytes =
        room / (tiles_.rows.tile() + tiles_.columns.tile()) - widest_access_bytes;
    const int64_t preferred =
        power_above(std::clamp<int64_t>(most_bytes, 1, usual_bytes) + 1) / 2 / element;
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
  const Stage& head_;
  const Stage& core_;
  const std::optional<BlockPart>& part_;
  ProductTiles tiles_;
  bool hosts_product_ = false;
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

ProductTiles choose_product_tiles(Schedule& schedule, const Sizer& size, const Group& group,
                                  const std::optional<BlockPart>& part) {
  return TileChooser(schedule, size, group, part).choose();
}

}  // namespace hone
