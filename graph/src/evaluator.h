#pragma once
#include <unordered_map>
#include <vector>

#include "assumptions.h"

namespace hone {

/// Works out the elements of small tensors from their formulas, exactly. An integer that depends on
/// the model's symbols comes out as a cast of an Index expression, which can serve as an extent.
class Evaluator {
 public:
  using Positions = std::unordered_map<Tensor, size_t>;

  Evaluator(Graph& graph, const Positions& positions, Assumptions& assumptions)
      : graph_(graph), positions_(positions), assumptions_(assumptions) {}

  /// Refuses a tensor that is large, or that depends on the values of the model's inputs.
  const std::vector<Expr>& elements_of(const Tensor& tensor);
  /// An element as an index, if it is a whole number that the runtime can compute from the symbols.
  std::optional<Expr> as_index(const Expr& element);

 private:
  /// A scan finds its earlier steps among the `elements` so far.
  void evaluate(const Stage& stage, std::vector<Expr>& elements);
  Expr fold(const Expr& expr);
  Expr look_up(const Load& load) const;
  Expr lift(const Expr& expr);
  Expr lift(const Binary& node, const Expr& otherwise);
  Expr truncated_quotient(const Expr& a, const Expr& b);

  Graph& graph_;
  const Positions& positions_;
  Assumptions& assumptions_;
  std::unordered_map<Tensor, std::vector<Expr>> elements_;
  int64_t steps_ = 0;
};

/// How many nodes `expr` has, as a tree.
size_t node_count(const Expr& expr);

/// Whether `expr` is integer arithmetic on symbols, such as the runtime can evaluate.
bool is_extent(const Expr& expr);

}  // namespace hone
