#include "formula.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {
namespace {

bool reads_memory(const Expr& expr) { return !loads_in(expr).empty(); }

bool is_direct_load(const Expr& expr) {
  const auto* load = expr.as<Load>();
  return load != nullptr && std::ranges::none_of(load->indices, reads_memory);
}

}  // namespace

bool is_empty(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Expr& extent) { return extent.as_int() == 0; });
}

bool provably_equal(const Expr& a, const Expr& b) { return simplify(a - b).as_int() == 0; }

bool is_view(const Stage& stage) { return !stage.is_reduction() && is_direct_load(stage.value); }

bool is_padding(const Stage& stage) {
  const auto* choice = stage.value.as<Select>();
  return !stage.is_reduction() && choice != nullptr && !reads_memory(choice->condition) &&
         is_direct_load(choice->if_true) && choice->if_false.as<Constant>() != nullptr;
}

bool is_same_element(const Expr& expr, const std::vector<Var>& axes) {
  const auto* load = expr.as<Load>();
  return load != nullptr && load->tensor.shape() == extents_of(axes) &&
         expr == simplify(load->tensor(as_indices(axes)));
}

std::optional<AxisOfDim> as_permutation(const Load& load, const std::vector<Var>& axes) {
  AxisOfDim result(load.indices.size());
  std::vector<bool> used(axes.size());
  for (size_t dim = 0; dim < load.indices.size(); ++dim) {
    if (is_unit(load.tensor.dim(dim))) continue;
    const auto axis =
        static_cast<size_t>(std::find(axes.begin(), axes.end(), load.indices[dim]) - axes.begin());
    if (axis == axes.size() || used[axis] ||
        !provably_equal(axes[axis].extent(), load.tensor.dim(dim))) {
      return std::nullopt;
    }
    used[axis] = true;
    result[dim] = axis;
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!used[axis] && !is_unit(axes[axis].extent())) return std::nullopt;
  }
  return result;
}

Expr offset_in(const Load& load, const DimOrder& order) {
  Expr offset = 0;
  for (const size_t dim : order) offset = offset * load.tensor.dim(dim) + load.indices[dim];
  return simplify(offset);
}

int count_divisions(const Expr& expr) {
  int count = 0;
  visit(expr, [&](const Expr& part) {
    const auto* binary = part.as<Binary>();
    if (binary != nullptr && part.type() == DType::Index &&
        (binary->op == BinaryOp::Div || binary->op == BinaryOp::Mod)) {
      // A quotient of extents is worked out once, not for each element.
      count += std::ranges::all_of(variables_in(part), &Var::is_symbol) ? 0 : 1;
    }
  });
  return count;
}

std::vector<Var> symbols_in(const std::vector<Stage>& stages) {
  std::vector<Var> symbols;
  const auto collect = [&](const Expr& expr) {
    for (const Var& var : variables_in(expr)) {
      if (var.is_symbol() && std::ranges::count(symbols, var) == 0) symbols.push_back(var);
    }
  };
  for (const Stage& stage : stages) {
    for (const Tensor& input : stage.inputs()) std::ranges::for_each(input.shape(), collect);
    std::ranges::for_each(stage.tensor.shape(), collect);
    std::ranges::for_each(extents_of(stage.reduced), collect);
    collect(stage.value);
  }
  return symbols;
}

Expr replace_loads(const Expr& expr,
                   const std::function<std::optional<Expr>(const Load&)>& replacement) {
  return rewrite(expr, [&](const Expr& part) {
    const auto* load = part.as<Load>();
    return load == nullptr ? part : replacement(*load).value_or(part);
  });
}

}  // namespace hone
