#include "hone/ir/product.h"

#include <algorithm>

#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"
#include "hone/ir/traverse.h"

namespace hone {

Expr Product::stored(size_t factor) const { return unwidened(factors.at(factor)); }

std::optional<Product> as_product(const Stage& stage) {
  const Binary* term = as_binary(stage.value, BinaryOp::Mul);
  if (term == nullptr || !stage.is_reduction() || stage.reducer != Reducer::Sum)
    return std::nullopt;
  Product product{.factors = {term->a, term->b}};
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    const bool in_right = uses(term->b, stage.axes[axis]);
    if (uses(term->a, stage.axes[axis]) != in_right)
      product.own_axes[in_right ? 1 : 0].push_back(axis);
  }
  product.contracts = std::ranges::all_of(
      stage.reduced, [&](const Var& axis) { return uses(term->a, axis) && uses(term->b, axis); });
  product.has_3x3_window =
      stage.reduced.size() > 2 && std::ranges::count(extents_of(stage.reduced), Expr(3)) >= 2;
  return product;
}

bool sums_blocks(const Stage& total, const Stage& parts) {
  if (parts.tensor.type() != DType::I32 || !as_product(parts) || has_fixed_axes(parts) ||
      !is_float(total.tensor.type()) || !as_product(total) || has_fixed_axes(total) ||
      total.reduced.size() != 1)
    return false;
  Shape shape = total.tensor.shape();
  shape.push_back(total.reduced[0].extent());
  if (shape != parts.tensor.shape()) return false;
  Indices own = as_indices(total.axes);
  own.push_back(total.reduced[0]);
  const Expr element = simplify(parts.tensor(own));
  std::vector<Load> loads = loads_in(total.value);
  std::erase_if(loads, [&](const Load& load) { return load.tensor != parts.tensor; });
  return loads.size() == 1 && parts.tensor(loads[0].indices) == element;
}

}  // namespace hone
