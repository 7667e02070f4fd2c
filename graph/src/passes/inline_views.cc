#include "formula.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// Index arithmetic can double with each view of a view. Beyond this, a copy starts it afresh.
constexpr int max_divisions = 16;

}  // namespace

void inline_views(Graph& graph) {
  const auto divisions = [&](const Load& load) {
    return count_divisions(offset_in(load, graph.stored_order(load.tensor)));
  };
  std::unordered_map<Tensor, const Stage*> views;
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    stage.value = replace_loads(stage.value, [&](const Load& load) -> std::optional<Expr> {
      const auto view = views.find(load.tensor);
      if (view == views.end() || keeps_views(stage)) return std::nullopt;
      Expr direct = simplify(view->second->value_at(load.indices));
      const bool is_slower =
          stage.is_reduction() && divisions(*direct.as<Load>()) > divisions(load);
      if (is_slower || count_divisions(direct) > max_divisions) return std::nullopt;
      return direct;
    });
    if (is_view(definition) && !definition.is_output) views.emplace(stage.tensor, &stage);
  }
}

}  // namespace hone
