#pragma once
#include <functional>
#include <unordered_map>
#include <vector>

#include "graph.h"

namespace hone {

using Formula = std::function<Expr(const Indices& i)>;
using ReducedFormula = std::function<Expr(const Indices& i, const Indices& k)>;

/// Adds formulas to a graph, on behalf of its last origin, in the form that `Definition` promises.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph) : graph_(graph) {}

  Tensor source(SourceConstant constant);
  Tensor compute(const Shape& shape, const Formula& formula);
  /// With an `order`, the result is laid out so. Otherwise it follows what the formula reads.
  Tensor reduce(const Shape& shape, Reducer reducer, const Shape& extents,
                const ReducedFormula& formula, std::optional<DimOrder> order = {});

  /// The elements of a small tensor that decides a shape or an axis, from the formulas that define
  /// it. Refuses one that depends on the model's inputs.
  const std::vector<Expr>& elements_of(const Tensor& tensor);

 private:
  [[nodiscard]] std::vector<Expr> evaluate(const Stage& stage) const;

  Graph& graph_;
  std::unordered_map<Tensor, size_t> positions_;
  std::unordered_map<Tensor, std::vector<Expr>> elements_;
};

/// The indices of the element at `offset` in a dense tensor of `shape`.
Indices unflatten(Expr offset, const Shape& shape);
/// The inverse of `unflatten`.
Expr flatten(const Indices& indices, const Shape& shape);

}  // namespace hone
