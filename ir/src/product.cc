#include "hone/ir/product.h"

#include <algorithm>

#include "hone/ir/stage.h"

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

}  // namespace hone
