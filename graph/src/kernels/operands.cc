#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "kernels/raw_workload.h"

namespace hone {
namespace {

std::vector<Load> loads_of(const RawWorkload& raw, const Tensor& tensor) {
  std::vector<Load> loads;
  for (const Stage& stage : raw.stages) {
    std::ranges::copy_if(loads_in(stage.value), std::back_inserter(loads),
                         [&](const Load& load) { return load.tensor == tensor; });
  }
  return loads;
}

/// The axes, outermost first, that walk the whole of a tensor in memory order at `load`.
std::optional<std::vector<Var>> walking_axes(const Load& load) {
  return walking_axes(load.tensor.offset(load.indices), load.tensor.span());
}

/// The shape in which every one of `loads` reads by plain axes, if there is one.
std::optional<Shape> common_shape(const std::vector<Load>& loads) {
  std::optional<Shape> shape;
  for (const Load& load : loads) {
    const auto axes = walking_axes(load);
    if (!axes || (shape && *shape != extents_of(*axes))) return std::nullopt;
    shape = extents_of(*axes);
  }
  return shape;
}

bool divides_less_if_flat(const Load& load) {
  return count_divisions(load.tensor.offset(load.indices)) <
         count_divisions(load.tensor(load.indices));
}

/// The part of a tensor that one load reads, as a strided tensor that is read by plain axes.
struct Sweep {
  std::vector<Var> axes;
  std::vector<Expr> strides;
  Expr offset;
  bool splits_a_dimension = false;
};

/// The axes of `index`, outermost first, if it moves forwards and reaches no position twice.
std::optional<std::vector<Var>> nested_axes(const Expr& index) {
  std::vector<Var> axes = variables_in(index);
  std::erase_if(axes, std::mem_fn(&Var::is_symbol));
  const auto step = [&](const Var& axis) {
    return stride_of(index, axis).value_or(0).as_int().value_or(0);
  };
  std::ranges::stable_sort(axes, std::greater{}, step);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr inner = i + 1 < axes.size() ? axes[i + 1].extent() * step(axes[i + 1]) : 1;
    if (!can_prove(inner <= step(axes[i]))) return std::nullopt;
  }
  return axes;
}

std::optional<Sweep> sweep_of(const Load& load) {
  const Expr position = load.tensor.offset(load.indices);
  Sweep sweep{.offset = position};
  for (size_t dim = 0; dim < load.indices.size(); ++dim) {
    const Expr& index = load.indices[dim];
    const auto axes = nested_axes(index);
    if (!axes || !loads_in(index).empty() ||
        !can_prove(0 <= index && index < load.tensor.dim(dim))) {
      return std::nullopt;
    }
    sweep.splits_a_dimension |= axes->size() > 1;
    for (const Var& axis : *axes) {
      if (std::ranges::count(sweep.axes, axis) > 0) return std::nullopt;
      sweep.axes.push_back(axis);
      sweep.strides.push_back(stride_of(position, axis).value_or(0));
      sweep.offset = simplify(substitute(sweep.offset, {{axis, 0}}));
    }
  }
  return sweep;
}

bool are_split_windows(const std::vector<Load>& loads, int64_t alignment) {
  return std::ranges::all_of(loads, [&](const Load& load) {
    const Sweep sweep = sweep_of(load).value_or(Sweep{});
    return sweep.splits_a_dimension &&
           simplify(sweep.offset * bits_of(load.tensor.type()) % (8 * alignment)) == 0;
  });
}

/// Replaces `whole` by an operand for each distinct sweep that is read.
void read_through_windows(RawWorkload& raw, const RawOperand& whole) {
  std::vector<RawOperand> parts;
  const auto through_window = [&](const Load& load) -> std::optional<Expr> {
    const std::optional<Sweep> sweep = load.tensor == whole.tensor ? sweep_of(load) : std::nullopt;
    if (!sweep) return std::nullopt;
    const Tensor part(load.tensor.name(), load.tensor.type(), extents_of(sweep->axes),
                      sweep->strides);
    auto same = std::ranges::find_if(parts, [&](const RawOperand& known) {
      return known.offset == sweep->offset && known.tensor.shape() == part.shape() &&
             known.tensor.strides() == part.strides();
    });
    if (same == parts.end()) same = parts.insert(same, {part, whole.argument, sweep->offset});
    return same->tensor(as_indices(sweep->axes));
  };
  for (Stage& stage : raw.stages) stage.value = replace_loads(stage.value, through_window);
  const auto place = std::ranges::find(raw.operands, whole.tensor, &RawOperand::tensor);
  raw.operands.insert(raw.operands.erase(place), parts.begin(), parts.end());
}

/// The shape of the part of `tensor` that is read, if that ends early along a symbolic dimension.
std::optional<Shape> used_part(const Tensor& tensor, const std::vector<Load>& loads) {
  Shape shape = tensor.shape();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const std::optional<Var> first = Var::from(loads.front().indices[dim]);
    const auto reads_as_far = [&](const Load& load) {
      const std::optional<Var> axis = Var::from(load.indices[dim]);
      return axis && !axis->is_symbol() && axis->extent() == first->extent();
    };
    if (first && !shape[dim].as_int() && std::ranges::all_of(loads, reads_as_far) &&
        can_prove(first->extent() <= shape[dim]))
      shape[dim] = first->extent();
  }
  return shape == tensor.shape() ? std::nullopt : std::optional(shape);
}

}  // namespace

void reshape_operands(RawWorkload& raw, int64_t alignment) {
  for (const RawOperand& operand : std::vector(raw.operands)) {
    const Tensor& old = operand.tensor;
    const std::vector<Load> loads = loads_of(raw, old);
    if (const std::optional<Shape> shape = common_shape(loads)) {
      raw.replace(old, Tensor(old.name(), old.type(), *shape), [&](const Indices& indices) {
        return as_indices(walking_axes({old, indices}).value_or(std::vector<Var>{}));
      });
    } else if (std::ranges::any_of(loads, divides_less_if_flat)) {
      raw.replace(old, Tensor(old.name(), old.type(), {old.span()}),
                  [&](const Indices& indices) { return Indices{old.offset(indices)}; });
    } else if (!operand.is_constant && are_split_windows(loads, alignment)) {
      read_through_windows(raw, operand);
    } else if (const auto part = loads.empty() ? std::nullopt : used_part(old, loads)) {
      raw.replace(old, old.alike(old.name(), *part, old.strides()), std::identity{});
    }
  }
}

}  // namespace hone
