#include "hone/graph/plan.h"

#include <algorithm>

#include "import.h"
#include "passes/passes.h"
#include "planner.h"
#include "well_formed.h"

namespace hone {
namespace {

/// Comes before the passes that move a constant from one node's formula to another's.
void name_first_readers(Graph& graph) {
  std::unordered_map<Tensor, size_t> origins;
  for (const Definition& definition : graph.definitions) {
    for (const Tensor& input : definition.stage.inputs()) {
      size_t& first = origins.emplace(input, definition.origin).first->second;
      first = std::min(first, definition.origin);
    }
  }
  for (auto& [tensor, source] : graph.sources) {
    if (origins.contains(tensor)) source.reader = graph.origins[origins.at(tensor)].name;
  }
}

void run_passes(Graph& graph, const PlanOptions& options) {
  if (options.check_passes) check_well_formed(graph, "import");
  const auto run = [&](void (*pass)(Graph&), std::string_view name) {
    pass(graph);
    if (options.check_passes) check_well_formed(graph, name);
  };
  run(keep_needed, "keep_needed");
  run(name_first_readers, "name_first_readers");
  run(merge_duplicates, "merge_duplicates");
  if (!options.for_gpu) run(grow_caches_in_place, "grow_caches_in_place");
  run(make_products_integer, "make_products_integer");
  if (!options.for_gpu) run(clamp_narrow_weights, "clamp_narrow_weights");
  if (!options.half_precision) run(widen_weights_in_products, "widen_weights_in_products");
  run(keep_needed, "keep_needed");
  run(fold_scales_and_shifts, "fold_scales_and_shifts");
  if (options.half_precision) run(halve_product_operands, "halve_product_operands");
  run(gather_before_dequantizing, "gather_before_dequantizing");
  run(keep_weights_packed, "keep_weights_packed");
  run(join_products, "join_products");
  run(split_axes, "split_axes");
  run(place_outputs, "place_outputs");
  run(keep_weights_packed, "keep_weights_packed");  // for the copies that outputs were given
  run(choose_layouts, "choose_layouts");
  run(inline_views, "inline_views");
  run(keep_needed, "keep_needed");
  run(mark_exact_convolutions, "mark_exact_convolutions");
  for (Control& control : graph.controls) {
    for (Graph& region : control.regions) run_passes(region, options);
  }
}

}  // namespace

Plan make_plan(const std::filesystem::path& model, const PlanOptions& options) {
  ImportedModel imported = import_model(model, options);
  for (Variant& variant : imported.variants) run_passes(variant.graph, options);
  Plan plan = plan_calls(imported, options.for_gpu);
  if (options.check_passes) check_well_formed(plan);
  return plan;
}

}  // namespace hone
