#include "padding.h"

#include <algorithm>

#include "hone/ir/product.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Whether `load` can be read anywhere in its reader's padding.
bool reads_padded_part(const ScheduleState& state, const Load& load) {
  const StageSchedule* source = state.producer(load.tensor);
  const auto is_axis = [](const Expr& index) { return index.as_int() || Var::from(index); };
  return source != nullptr && source->is_padded() && source->location &&
         std::ranges::all_of(load.indices, is_axis);
}

/// Whether `factor` can be read anywhere in the padding of `product`, and is zero in that of a
/// reduced axis.
bool is_zero_filled(const ScheduleState& state, const StageSchedule& product, const Expr& factor) {
  const Expr stored = unwidened(factor);
  const auto* load = stored.as<Load>();
  if (load == nullptr || !reads_padded_part(state, *load) ||
      state.producer(load->tensor)->stage.is_reduction())
    return false;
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

/// Nothing counts on what a reduction leaves in its padding. If it has no padded terms, and reads
/// other padded parts, it is enough that its remaining loads stay in bounds.
bool guards_only_loads(const ScheduleState& state, const StageSchedule& schedule) {
  const Stage& stage = schedule.stage;
  const std::vector<Load> loads = loads_in(stage.value);
  bool is_plain = !has_fixed_axes(stage) && stage.is_reduction();
  visit(stage.value, [&](const Expr& part) {
    is_plain = is_plain && as_binary(part, BinaryOp::Checked) == nullptr &&
               (part.as<Load>() == nullptr || part.type() != DType::Tuple);
  });
  return is_plain &&
         std::ranges::any_of(loads, std::bind_front(reads_padded_part, std::cref(state))) &&
         std::all_of(schedule.multiples.begin() + std::ssize(stage.axes), schedule.multiples.end(),
                     [](int64_t multiple) { return multiple == 1; });
}

/// A product needs none if its factors are padded with zeros.
bool needs_guard(const ScheduleState& state, const StageSchedule& schedule) {
  const Stage& stage = schedule.stage;
  if (!schedule.is_padded()) return false;
  // A stage that is computed whole has its stores guarded.
  if (!stage.is_reduction()) return schedule.location.has_value();
  const std::optional<Product> product = as_product(stage);
  return !product || !std::ranges::all_of(
                         product->factors,
                         std::bind_front(is_zero_filled, std::cref(state), std::cref(schedule)));
}

/// How many terms along the last reduced axis matter anywhere in `domain`.
Expr limited_terms(const StageSchedule& schedule, const Region& domain) {
  const Stage& stage = schedule.stage;
  Substitution position;
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (!uses(schedule.term_limit.value(), stage.axes[axis])) continue;
    if (domain[axis].extent != 1) return domain.back().extent;
    position.emplace(stage.axes[axis], domain[axis].min);
  }
  return simplify_extent(
      minimum(substitute(schedule.term_limit.value(), position), domain.back().extent));
}

}  // namespace

Region domain_for(const StageSchedule& schedule, Region region) {
  for (const Var& axis : schedule.stage.reduced) region.push_back({0, axis.extent()});
  if (schedule.term_limit && !schedule.is_padded())
    region.back().extent = limited_terms(schedule, region);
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

Expr guarded_formula(const ScheduleState& state, const StageSchedule& schedule,
                     const Substitution& at) {
  const Stage& stage = schedule.stage;
  Expr value = substitute(stage.value, at);
  if (!needs_guard(state, schedule)) return value;
  // Both sides of a shortcut must leave the same in the padding.
  if (guards_only_loads(state, state.stage(schedule.name()))) {
    const std::function<Expr(const Expr&)> guarded = [&](const Expr& part) {
      const auto* load = part.as<Load>();
      if (load == nullptr)
        return Var::from(part) ? substitute(part, at) : map_children(part, guarded);
      Expr own = map_children(part, guarded);
      if (reads_padded_part(state, *load)) return own;
      return select(in_bounds(own.as<Load>()->indices, load->tensor.shape()), own,
                    constant(own.type(), int64_t{0}));
    };
    return guarded(stage.value);
  }
  Indices indices;
  Shape extents;
  for (const auto* axes : {&stage.axes, &stage.reduced}) {
    for (const Var& axis : *axes) indices.push_back(substitute(axis, at));
    std::ranges::copy(extents_of(*axes), std::back_inserter(extents));
  }
  return select(in_bounds(indices, extents), value, identity(stage));
}

}  // namespace hone
