#include "formula.h"
#include "hone/ir/product.h"
#include "passes/passes.h"

namespace hone {

void mark_exact_products(Graph& graph, bool for_gpu) {
  const std::unordered_set<Tensor> exact = graph.before_thresholds();
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    // The mark is part of a key, so it is kept to the sums that a schedule could transform.
    const std::optional<Product> product = as_product(stage);
    const bool has_other_forms =
        product && (product->has_3x3_window || (for_gpu && product->contracts));
    stage.term_by_term = has_other_forms && exact.contains(stage.tensor) && !is_statistic(stage);
  }
}

}  // namespace hone
