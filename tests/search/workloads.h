#pragma once
#include <functional>

#include "hone/search/task.h"

namespace hone {

/// A workload of one stage, whose element at `i` is `formula(i)`.
inline Workload elementwise(const std::vector<Operand>& operands, const Shape& shape,
                            const std::function<Expr(const Indices&)>& formula) {
  const Stage stage = compute("y", shape, formula);
  return {operands, {stage}, {stage.tensor}};
}

/// [rows, depth] x [columns, depth], with constant weights.
inline Workload dense(const Expr& rows, int64_t columns, int64_t depth) {
  const Tensor x("x", DType::F32, {rows, depth});
  const Tensor w("w", DType::F32, {columns, depth});
  const Stage y =
      reduce("y", {rows, columns}, Reducer::Sum, {depth},
             [&](const Indices& i, const Indices& k) { return x(i[0], k[0]) * w(i[1], k[0]); });
  return {{{x}, {w, true}}, {y}, {y.tensor}, variables_in(rows)};
}

}  // namespace hone
