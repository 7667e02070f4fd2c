#pragma once
#include <optional>

#include "hone/ir/nodes.h"

namespace hone {

/// An expression with the same value wherever its variables are within their extents. Index
/// arithmetic comes out in a normal form, so equal polynomials compare equal.
///   (i * 8 + j) / 8  ->  i   for j < 8          x / 4 * 4 + x % 4  ->  x
/// Float arithmetic is never reordered.
[[nodiscard]] Expr simplify(const Expr& expr);

/// Whether `condition` certainly holds. False means "not known".
[[nodiscard]] bool can_prove(const Expr& condition);

/// The indices from `min` up to `min + extent`.
struct Span {
  Expr min;
  Expr extent;
};
/// A condition without the variables of `spans`, which fails only if `condition` does for all
/// their values.
///   j <= i   ->   8 <= i      for j from 8 to 15
[[nodiscard]] Expr may_hold(const Expr& condition, const std::vector<std::pair<Var, Span>>& spans);

/// How much `index` grows when `var` grows by one, if `index` is linear in `var`.
[[nodiscard]] std::optional<Expr> stride_of(const Expr& index, const Var& var);
/// The same, if it is also a number.
[[nodiscard]] std::optional<int64_t> constant_stride(const Expr& index, const Var& var);

}  // namespace hone
