#include "formula.h"

#include <algorithm>

#include "hone/ir/product.h"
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

bool is_uniform(const Expr& expr) {
  return !reads_memory(expr) && std::ranges::all_of(variables_in(expr), &Var::is_symbol);
}

std::vector<Var> all_axes(const Stage& stage) {
  std::vector<Var> axes = stage.axes;
  axes.insert(axes.end(), stage.reduced.begin(), stage.reduced.end());
  return axes;
}

bool is_view(const Stage& stage) { return is_elementwise(stage) && is_direct_load(stage.value); }

bool is_padding(const Stage& stage) {
  const auto* choice = stage.value.as<Select>();
  return is_elementwise(stage) && choice != nullptr && !reads_memory(choice->condition) &&
         is_direct_load(choice->if_true) && variables_in(choice->if_false).empty();
}

bool is_gather(const Stage& stage) {
  return std::ranges::any_of(loads_in(stage.value), [](const Load& load) {
    return std::ranges::any_of(load.indices, reads_memory);
  });
}

bool is_statistic(const Stage& stage) {
  std::vector<Var> axes = all_axes(stage);
  std::erase_if(axes, [](const Var& axis) { return is_unit(axis.extent()); });
  const auto reads_own_row = [&](const Load& load) {
    const auto moves = std::bind_front(uses, load.tensor(load.indices));
    return std::ranges::none_of(stage.reduced, moves) || std::ranges::all_of(axes, moves);
  };
  return stage.is_reduction() && !has_fixed_axes(stage) &&
         std::ranges::all_of(loads_in(stage.value), reads_own_row);
}

bool is_product(const Stage& stage) {
  return as_product(stage) && !is_statistic(stage) && !stage.scan_axis;
}

std::unordered_map<Tensor, size_t> block_products(const Graph& graph) {
  std::unordered_map<Tensor, size_t> totals;
  std::unordered_map<Tensor, const Stage*> sums;
  for (size_t position = 0; position < graph.definitions.size(); ++position) {
    const Stage& stage = graph.definitions[position].stage;
    if (!stage.is_reduction()) continue;
    for (const Tensor& input : stage.inputs()) {
      if (sums.contains(input) && sums_blocks(stage, *sums.at(input)))
        totals.emplace(input, position);
    }
    sums.emplace(stage.tensor, &stage);
  }
  return totals;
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

std::optional<std::vector<Var>> walking_axes(const Expr& index, const Expr& extent) {
  std::vector<Var> left = variables_in(index);
  std::erase_if(left, std::mem_fn(&Var::is_symbol));
  std::vector<Var> axes;
  Expr stride = 1;
  Expr walked = 0;
  while (!left.empty()) {
    const auto next =
        std::ranges::find_if(left, [&](const Var& var) { return stride_of(index, var) == stride; });
    if (next == left.end()) return std::nullopt;
    walked = walked + *next * stride;
    stride = simplify(stride * next->extent());
    axes.insert(axes.begin(), *next);
    left.erase(next);
  }
  const bool is_whole = provably_equal(walked, index) && provably_equal(stride, extent);
  return is_whole ? std::optional(axes) : std::nullopt;
}

std::optional<AxesOfDim> as_bijection(const Load& load, const std::vector<Var>& axes) {
  AxesOfDim result;
  std::vector<Var> unused = axes;
  for (size_t dim = 0; dim < load.indices.size(); ++dim) {
    auto walking = walking_axes(load.indices[dim], load.tensor.dim(dim));
    if (!walking) return std::nullopt;
    for (const Var& axis : *walking) {
      if (std::erase(unused, axis) == 0) return std::nullopt;
    }
    result.push_back(std::move(*walking));
  }
  if (!std::ranges::all_of(extents_of(unused), is_unit)) return std::nullopt;
  return result;
}

Indices unflatten(Expr offset, const Shape& shape) {
  Indices indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    indices[dim] = dim == 0 ? offset : offset % shape[dim];
    offset = offset / shape[dim];
  }
  return indices;
}

Expr flatten(const Indices& indices, const Shape& shape) {
  Expr offset = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) offset = offset * shape[dim] + indices[dim];
  return offset;
}

Expr offset_in(const Load& load, const DimOrder& order) {
  return simplify(flatten(permuted(load.indices, order), permuted(load.tensor.shape(), order)));
}

bool is_division(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return binary != nullptr && expr.type() == DType::Index &&
         (binary->op == BinaryOp::Div || binary->op == BinaryOp::Mod) && !is_uniform(expr);
}

int count_divisions(const Expr& expr) {
  int count = 0;
  visit(expr, [&](const Expr& part) { count += is_division(part) ? 1 : 0; });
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
