#include "kernels/draft.h"

#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

std::vector<Load> loads_of(const KernelDraft& draft, const Tensor& tensor) {
  std::vector<Load> loads;
  for (const Stage& stage : draft.stages) {
    std::ranges::copy_if(loads_in(stage.value), std::back_inserter(loads),
                         [&](const Load& load) { return load.tensor == tensor; });
  }
  return loads;
}

/// The axes, outermost first, that walk the whole of `tensor` in memory order at `indices`.
std::optional<std::vector<Var>> walking_axes(const Tensor& tensor, const Indices& indices) {
  const Expr offset = tensor.offset(indices);
  std::vector<Var> left = variables_in(offset);
  std::erase_if(left, std::mem_fn(&Var::is_symbol));
  std::vector<Var> axes;
  Expr stride = 1;
  Expr walked = 0;
  while (!left.empty()) {
    const auto next = std::ranges::find_if(
        left, [&](const Var& var) { return stride_of(offset, var) == stride; });
    if (next == left.end()) return std::nullopt;
    walked = walked + *next * stride;
    stride = simplify(stride * next->extent());
    axes.insert(axes.begin(), *next);
    left.erase(next);
  }
  const bool is_whole = provably_equal(walked, offset) && provably_equal(stride, tensor.span());
  return is_whole ? std::optional(axes) : std::nullopt;
}

/// The shape in which every one of `loads` reads by plain axes, if there is one.
std::optional<Shape> common_shape(const std::vector<Load>& loads) {
  std::optional<Shape> shape;
  for (const Load& load : loads) {
    const auto axes = walking_axes(load.tensor, load.indices);
    if (!axes || (shape && *shape != extents_of(*axes))) return std::nullopt;
    shape = extents_of(*axes);
  }
  return shape;
}

bool divides_less_if_flat(const Load& load) {
  return count_divisions(load.tensor.offset(load.indices)) <
         count_divisions(load.tensor(load.indices));
}

}  // namespace

void KernelDraft::replace(Tensor old,  // NOLINT(*-value-param): it may be one of those replaced
                          const Tensor& replacement,
                          const std::function<Indices(const Indices&)>& reindex) {
  std::ranges::replace(operands, old, replacement);
  std::ranges::replace(results, old, replacement);
  for (Stage& stage : stages) {
    if (stage.tensor == old) stage.tensor = replacement;
    stage.value = replace_loads(stage.value, [&](const Load& load) {
      return load.tensor == old ? std::optional(replacement(reindex(load.indices))) : std::nullopt;
    });
  }
}

void reshape_operands(KernelDraft& draft) {
  for (const Tensor& old : std::vector(draft.operands)) {
    const std::vector<Load> loads = loads_of(draft, old);
    if (const std::optional<Shape> shape = common_shape(loads)) {
      draft.replace(old, Tensor(old.name(), old.type(), *shape), [&](const Indices& indices) {
        return as_indices(walking_axes(old, indices).value_or(std::vector<Var>{}));
      });
    } else if (std::ranges::any_of(loads, divides_less_if_flat)) {
      draft.replace(old, Tensor(old.name(), old.type(), {old.span()}),
                    [&](const Indices& indices) { return Indices{old.offset(indices)}; });
    }
  }
}

}  // namespace hone
