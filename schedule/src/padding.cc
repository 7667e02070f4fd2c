#include "padding.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Whether `factor` can be read anywhere in the padding of `product`, and is zero in that of a
/// reduced axis.
bool is_zero_filled(const Draft& draft, const StageSchedule& product, const Expr& factor) {
  const Expr stored = unwidened(factor);
  const auto* load = stored.as<Load>();
  if (load == nullptr) return false;
  const StageSchedule* source = draft.producer(load->tensor);
  const auto is_axis = [](const Expr& index) { return index.as_int() || Var::from(index); };
  if (source == nullptr || !source->is_padded() || !source->location ||
      source->stage.is_reduction() || !std::ranges::all_of(load->indices, is_axis)) {
    return false;
  }
  const Stage& stage = product.stage;
  for (size_t k = 0; k < stage.reduced.size(); ++k) {
    if (product.multiples[stage.axes.size() + k] == 1) continue;
    const auto index = std::ranges::find(load->indices, Expr(stage.reduced[k]));
    if (index == load->indices.end() ||
        load->tensor.dim(index - load->indices.begin()) != stage.reduced[k].extent()) {
      return false;
    }
  }
  return true;
}

}  // namespace

Region domain_for(const StageSchedule& schedule, Region region) {
  for (const Var& axis : schedule.stage.reduced) region.push_back({0, axis.extent()});
  for (size_t axis = 0; axis < schedule.multiples.size(); ++axis) {
    const int64_t multiple = schedule.multiples[axis];
    Expr& extent = region[axis].extent;
    if (multiple > 1) extent = simplify(ceil_div(extent, multiple) * multiple);
  }
  return region;
}

Clamping clamping_between(const StageSchedule& reader, const StageSchedule& producer) {
  if (producer.is_padded()) return Clamping::Never;
  return reader.is_padded() ? Clamping::Always : Clamping::WhereNeeded;
}

Expr in_bounds(const Indices& indices, const Shape& shape) {
  Expr inside = boolean(true);
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    inside = inside && 0 <= indices[dim] && indices[dim] < shape[dim];
  }
  return simplify(inside);
}

bool needs_guard(const Draft& draft, const StageSchedule& schedule) {
  const Stage& stage = schedule.stage;
  if (!schedule.is_padded()) return false;
  // A stage that is computed whole has its stores guarded.
  if (!stage.is_reduction()) return schedule.location.has_value();
  const Binary* term = as_binary(stage.value, BinaryOp::Mul);
  return stage.reducer != Reducer::Sum || term == nullptr ||
         !is_zero_filled(draft, schedule, term->a) || !is_zero_filled(draft, schedule, term->b);
}

}  // namespace hone
