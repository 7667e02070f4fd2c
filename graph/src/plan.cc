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

void run_passes(Graph& graph, const PlanOptions& options, PlanSampler& sampler) {
  if (options.check_passes) check_well_formed(graph, "import");
  const auto run = [&](const std::function<void(Graph&)>& pass, std::string_view name) {
    pass(graph);
    if (options.check_passes) check_well_formed(graph, name);
  };
  run(keep_needed, "keep_needed");
  run(name_first_readers, "name_first_readers");
  run(merge_duplicates, "merge_duplicates");
  run(grow_caches_in_place, "grow_caches_in_place");
  run(make_products_integer, "make_products_integer");
  if (!options.for_gpu) run(clamp_narrow_weights, "clamp_narrow_weights");
  if (!options.precision) run(widen_weights_in_products, "widen_weights_in_products");
  run(keep_needed, "keep_needed");
  run(fold_scales_and_shifts, "fold_scales_and_shifts");
  if (options.precision)
    run([&](Graph& own) { round_product_operands(own, *options.precision); },
        "round_product_operands");
  run(gather_before_dequantizing, "gather_before_dequantizing");
  run(keep_weights_packed, "keep_weights_packed");
  run([&](Graph& own) { join_products(own, sampler); }, "join_products");
  run([&](Graph& own) { vary_layouts(own, sampler); }, "vary_layouts");
  run(split_axes, "split_axes");
  run(place_outputs, "place_outputs");
  run(keep_weights_packed, "keep_weights_packed");  // for the copies that outputs were given
  run(choose_layouts, "choose_layouts");
  run(inline_views, "inline_views");
  run(keep_needed, "keep_needed");
  run([&](Graph& own) { mark_exact_products(own, options.for_gpu); }, "mark_exact_products");
  for (Control& control : graph.controls) {
    for (Graph& region : control.regions) run_passes(region, options, sampler);
  }
}

/// How threads share a kernel also decides in whose cache its neighbours find their data.
void choose_sharing(Plan& plan, PlanSampler& sampler) {
  std::vector<std::vector<std::string>> nodes(plan.tasks.size());
  for (size_t call = 0; call < plan.calls.size(); ++call) {
    const size_t end = std::min(call + 2, plan.calls.size());
    for (size_t near = std::max<size_t>(call, 1) - 1; near < end; ++near)
      std::ranges::copy(plan.calls[near].nodes, std::back_inserter(nodes[plan.calls[call].task]));
  }
  for (size_t position = 0; position < plan.tasks.size(); ++position) {
    Task& task = plan.tasks[position];
    if (task.use != Task::Use::Usual) continue;
    const std::string place = short_key(task.workload.key());
    if (sampler.takes(Alternative::Kind::Rows, place, nodes[position]))
      task.sharing = Task::Sharing::ByRows;
    // A symbolic kernel is large at some sizes.
    if (task.workload.symbols().empty() &&
        sampler.takes(Alternative::Kind::Serial, place, nodes[position]))
      task.sharing = Task::Sharing::None;
  }
}

}  // namespace

Plan make_plan(const std::filesystem::path& model, const PlanOptions& options,
               const PlanDecisions& decisions) {
  PlanSampler sampler(decisions, options.for_gpu);
  ImportedModel imported = import_model(model, options);
  for (Variant& variant : imported.variants) run_passes(variant.graph, options, sampler);
  Plan plan = plan_calls(imported, options.for_gpu, sampler);
  choose_sharing(plan, sampler);
  sampler.describe_in(plan);
  if (options.check_passes) check_well_formed(plan);
  return plan;
}

std::string short_key(const std::string& key) { return key.substr(0, 12); }

}  // namespace hone
