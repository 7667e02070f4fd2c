#pragma once
#include <functional>
#include <string>
#include <vector>

#include "hone/ir/expr.h"
#include "hone/ir/traverse.h"

namespace hone {

enum class Reducer : uint8_t { Sum, Product, Min, Max };

/// What a reduction over nothing gives.
Expr identity(Reducer reducer, DType type);
BinaryOp combiner(Reducer reducer);

/// The formula for every element of one tensor:
///   tensor[axes] = value                          if `reduced` is empty
///   tensor[axes] = reducer over reduced of value  otherwise, in any order
/// Every load that is evaluated must be in bounds; a Select guards one that might not be.
struct Stage {
  Tensor tensor;
  std::vector<Var> axes;  // their extents are the tensor's shape
  std::vector<Var> reduced;
  Reducer reducer = Reducer::Sum;
  Expr value;

  [[nodiscard]] bool is_reduction() const { return !reduced.empty(); }
  /// The formula with `indices` in place of the axes, not simplified.
  [[nodiscard]] Expr value_at(const Indices& indices) const;
  /// Each distinct tensor that it reads, in order of appearance.
  [[nodiscard]] std::vector<Tensor> inputs() const;
};

/// A stage whose element at `i` is `formula(i)`. Its type is the formula's.
Stage compute(std::string name, const Shape& shape,
              const std::function<Expr(const Indices& i)>& formula);

/// A stage whose element at `i` combines `formula(i, k)` for every `k` within `extents`.
/// It accumulates in the formula's type.
Stage reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
             const std::function<Expr(const Indices& i, const Indices& k)>& formula);

/// Fresh variables `prefix`0, `prefix`1, ... over `extents`.
std::vector<Var> make_axes(const std::string& prefix, const Shape& extents);
Shape extents_of(const std::vector<Var>& axes);
inline Indices as_indices(const std::vector<Var>& axes) { return {axes.begin(), axes.end()}; }

/// `expr` with each load of `producer`'s tensor replaced by its formula, not simplified.
Expr inline_stage(const Expr& expr, const Stage& producer);

}  // namespace hone
