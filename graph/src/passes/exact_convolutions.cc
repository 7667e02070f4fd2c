#include <algorithm>

#include "formula.h"
#include "passes/passes.h"

namespace hone {

void mark_exact_convolutions(Graph& graph) {
  const std::unordered_set<Tensor> exact = graph.before_thresholds();
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    // The mark is part of a key, so it is kept to the sums that a schedule could transform.
    const bool is_3x3 =
        stage.reduced.size() > 2 && std::ranges::count(extents_of(stage.reduced), Expr(3)) >= 2;
    stage.term_by_term = is_3x3 && exact.contains(stage.tensor) && is_product(stage);
  }
}

}  // namespace hone
