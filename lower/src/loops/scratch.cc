#include "scratch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The dimensions from the outermost. Sums are updated over and over, so their lanes lie side by
/// side whichever axis they run along.
std::vector<size_t> stored_order(const StageSchedule& schedule) {
  std::vector<size_t> order(schedule.stage.axes.size());
  std::iota(order.begin(), order.end(), 0);
  if (!schedule.stage.is_reduction()) return order;
  LoopId axis = schedule.order.back();
  if (schedule.loops[axis].kind != LoopKind::Vectorized) return order;
  while (const auto whole = schedule.loops[axis].split_from) axis = *whole;
  if (std::erase(order, axis) > 0) order.push_back(axis);
  return order;
}

/// Rows that lie a large power of two apart would all fall into the same few sets of a cache.
Expr staggered(const Expr& stride, DType type) {
  constexpr int64_t crowding_bytes = 512;
  const bool crowds = simplify(stride * size_of(type) % crowding_bytes) == 0;
  return crowds ? stride + cache_line_bytes / size_of(type) : stride;
}

/// The most that a padded extent can be. The tensor's own is no limit to it.
Expr padded_bound(const Expr& extent, const std::string& stage) {
  if (extent.range().has_max()) return std::max<int64_t>(extent.range().max, 0);
  require(std::ranges::all_of(variables_in(extent), &Var::is_symbol),
          "the part of padded stage {} that is needed has no bound", stage);
  return maximum(extent, 0);
}

/// Whether `scan` counts the steps, and is read only within them and at the last.
bool forgets_its_steps(const ScheduleState& state, const StageSchedule& scan) {
  if (!scan.step_loop || scan.step_loop->stage != scan.name()) return false;
  const Tensor& tensor = scan.stage.tensor;
  const size_t dim = position_of(scan.stage.scan_axis.value(), scan.stage.axes);
  const auto spares_the_past = [&](const Load& load) {
    return load.tensor != tensor || can_prove(load.indices[dim] >= tensor.dim(dim) - 1);
  };
  return std::ranges::all_of(state.readers(tensor), [&](const StageSchedule* reader) {
    return reader == &scan || std::ranges::all_of(loads_in(reader->stage.value), spares_the_past);
  });
}

/// Room for a part of `shape` in panels, each of which has one swizzled row's worth of columns.
Scratch in_panels(const StageSchedule& producer, const std::string& name, Shape shape,
                  const Indices& origin) {
  const Tensor& tensor = producer.stage.tensor;
  const int64_t width = producer.swizzle / size_of(tensor.type());
  const Expr columns = std::exchange(shape.back(), width);
  require(
      columns.as_int() && *columns.as_int() % width == 0 && shape.end()[-2].as_int() &&
          *shape.end()[-2].as_int() % 8 == 0,
      "the part of swizzled stage {} must have a multiple of 8 rows and {} columns, not {} and {}",
      producer.name(), width, shape.end()[-2], columns);
  shape.insert(shape.begin(), columns / width);
  return {tensor.alike(name, shape), origin, [width](Indices indices) {
            const Expr column = std::exchange(indices.back(), indices.back() % width);
            indices.insert(indices.begin(), column / width);
            return indices;
          }};
}

}  // namespace

Scratch scratch_for(const StageSchedule& producer, const Region& region, const std::string& name) {
  const Tensor& tensor = producer.stage.tensor;
  Shape shape;
  Indices origin;
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    const Expr& extent = region[dim].extent;
    shape.push_back(producer.is_padded() ? padded_bound(extent, tensor.name())
                                         : upper_bound(extent, tensor.dim(dim)));
    origin.push_back(region[dim].min);
  }
  if (producer.swizzle > 0 && name == producer.name())
    return in_panels(producer, name, shape, origin);
  const std::vector<size_t> order = stored_order(producer);
  std::vector<Expr> strides(shape.size());
  Expr next = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const size_t dim = order[i];
    strides[dim] = next;
    if (shape[dim] == 1) continue;
    const bool is_row = next == 1;
    next = next * shape[dim];
    next = producer.row_gap ? next + (is_row ? *producer.row_gap : 0)
                            : staggered(next, field_types(tensor).front());
  }
  return {tensor.alike(name, shape, strides), origin};
}

Scratch whole_scratch(const ScheduleState& state, const StageSchedule& producer) {
  const Stage& stage = producer.stage;
  Region region = whole_region(stage.tensor.shape());
  std::optional<size_t> ring;
  if (forgets_its_steps(state, producer)) {
    ring = position_of(stage.scan_axis.value(), stage.axes);
    region[*ring].extent = 2;
  }
  Scratch scratch = scratch_for(producer, region, producer.name());
  if (ring) {
    scratch.place = [dim = *ring](Indices indices) {
      indices[dim] = indices[dim] % 2;
      return indices;
    };
  }
  return scratch;
}

Scratch result_scratch(const StageSchedule& producer) {
  const auto& [tensor, indices] = producer.result_element.value();
  Stage element = producer.stage;
  element.value = tensor(indices);
  return {tensor, Indices(element.axes.size()),
          [element](const Indices& at) { return element.value_at(at).as<Load>()->indices; }};
}

Indices relative(Indices indices, const Scratch& scratch) {
  for (size_t dim = 0; dim < indices.size(); ++dim)
    indices[dim] = simplify(indices[dim] - scratch.origin[dim]);
  if (!scratch.place) return indices;
  indices = scratch.place(std::move(indices));
  std::ranges::transform(indices, indices.begin(), simplify);
  return indices;
}

}  // namespace hone
