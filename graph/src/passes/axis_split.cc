#include "passes/axis_split.h"

#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"

namespace hone {

AxisSplit::AxisSplit(const Definition& definition) : whole_(definition), fine_(definition.stage) {
  for (const Var& axis : fine_.axes) parts_.push_back({axis});
}

void AxisSplit::cut(const Var& axis, const Shape& extents) {
  const std::vector<Var> parts = make_axes(axis.name() + "_", extents);
  fine_.value = simplify(substitute(fine_.value, {{axis, flatten(as_indices(parts), extents)}}));
  const auto replace_in = [&](std::vector<Var>& axes) {
    const auto found = std::ranges::find(axes, axis);
    if (found != axes.end()) axes.insert(axes.erase(found), parts.begin(), parts.end());
  };
  replace_in(fine_.axes);
  replace_in(fine_.reduced);
  std::ranges::for_each(parts_, replace_in);
}

std::vector<Definition> AxisSplit::definitions() const {
  Definition fine = whole_;
  fine.stage = fine_;
  if (fine_.axes.size() == parts_.size()) return {fine};
  fine.stage.tensor = Tensor(fine_.tensor.name(), fine_.tensor.type(), extents_of(fine_.axes));
  if (whole_.order) fine.order = fine_order(*whole_.order);

  const std::vector<Var>& axes = whole_.stage.axes;
  Indices indices;
  for (size_t dim = 0; dim < axes.size(); ++dim) {
    std::ranges::copy(unflatten(axes[dim], extents_of(parts_[dim])), std::back_inserter(indices));
  }
  const Stage view{fine_.tensor, axes, {}, Reducer::Sum, simplify(fine.stage.tensor(indices))};
  return {fine, {view, whole_.origin}};
}

DimOrder AxisSplit::fine_order(const DimOrder& order) const {
  DimOrder result;
  for (const size_t dim : order) {
    for (const Var& part : parts_[dim]) {
      result.push_back(
          static_cast<size_t>(std::ranges::find(fine_.axes, part) - fine_.axes.begin()));
    }
  }
  return result;
}

}  // namespace hone
