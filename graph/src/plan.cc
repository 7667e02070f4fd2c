#include "hone/graph/plan.h"

#include <algorithm>
#include <cctype>

#include "arena.h"
#include "hone/core/narrow_types.h"
#include "import.h"
#include "kernels/kernel.h"
#include "passes/passes.h"
#include "well_formed.h"

namespace hone {
namespace {

using Kind = Storage::Kind;

TensorInfo info_of(const Tensor& tensor) { return {tensor.name(), tensor.type(), tensor.shape()}; }

std::vector<Origin> origins_of(const Graph& graph, const FusionGroup& group) {
  std::vector<size_t> origins;
  for (const size_t member : group.members) {
    const size_t origin = graph.definitions[member].origin;
    if (std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  }
  return permuted(graph.origins, origins);
}

/// "conv_add_relu": the first few operators, in lower case.
std::string task_name(const std::vector<Origin>& origins) {
  constexpr size_t max_parts = 4;
  std::string name;
  for (size_t i = 0; i < std::min(origins.size(), max_parts); ++i) {
    if (i > 0) name += '_';
    for (const unsigned char letter : origins[i].op)
      name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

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

/// Turns groups into calls, and finds storage for the tensors that pass between them.
class Planner {
 public:
  Planner(const Graph& graph, bool for_gpu)
      : graph_(graph), for_gpu_(for_gpu), constants_(graph.constants()) {
    plan_.symbols = graph.symbols;
    plan_.conditions = graph.conditions;
    plan_.built_in = graph.built_in;
    plan_.files = graph.files;
    for (const Tensor& input : graph.inputs) {
      storages_.emplace(input, Storage{Kind::Input, plan_.inputs.size()});
      plan_.inputs.push_back(info_of(input));
    }
    for (const GraphOutput& output : graph.outputs) {
      storages_.emplace(output.tensor, Storage{Kind::Output, plan_.outputs.size()});
      plan_.outputs.push_back(output.info);
    }
  }

  Plan run(const std::vector<FusionGroup>& groups) && {
    std::vector<FusedKernel> kernels;
    for (const FusionGroup& group : groups) {
      kernels.push_back(make_kernel(graph_, group, constants_, for_gpu_));
      for (const Tensor& operand : kernels.back().operands) ++pending_reads_[operand];
    }
    for (size_t i = 0; i < groups.size(); ++i) {
      add(std::move(kernels[i]), origins_of(graph_, groups[i]));
    }
    plan_.slots = arena_.slots();
    return std::move(plan_);
  }

 private:
  void add(FusedKernel kernel, const std::vector<Origin>& origins) {
    std::vector<Argument> operands = arguments(kernel.operands);
    reuse_overwritten_operands(kernel);
    std::vector<Argument> results = arguments(kernel.results);
    // Later operands go first, so that the main one's slot is the next to be used.
    for (size_t i = operands.size(); i-- > 0;) {
      operands[i].offset = kernel.offsets[i];
      const Storage storage = operands[i].storage;
      const bool lives_on = std::ranges::count(results, storage, &Argument::storage) > 0;
      if (--pending_reads_[kernel.operands[i]] == 0 && storage.kind == Kind::Arena && !lives_on) {
        arena_.release(storage.index);
      }
    }
    if (results.front().storage.is_constant()) {
      plan_.preparations.push_back({std::move(kernel.workload), operands, results});
      return;
    }
    const size_t task = tasks_.emplace(kernel.workload.key(), plan_.tasks.size()).first->second;
    if (task == plan_.tasks.size()) {
      plan_.tasks.push_back({std::move(kernel.workload), task_name(origins)});
    }
    ++plan_.tasks[task].uses;
    plan_.calls.push_back({task, operands, results, kernel.symbols});
    for (const Origin& origin : origins) plan_.calls.back().nodes.push_back(origin.name);
  }

  /// An update takes over the slot of the tensor that it updates, if nothing later reads that.
  void reuse_overwritten_operands(const FusedKernel& kernel) {
    const Workload& workload = kernel.workload;
    for (size_t i = 0; i < kernel.results.size(); ++i) {
      const std::optional<Tensor> overwritten =
          overwritten_operand(workload, workload.results()[i]);
      if (!overwritten) continue;
      const size_t position =
          std::ranges::find(workload.operands(), *overwritten, &Operand::tensor) -
          workload.operands().begin();
      const Tensor& source = kernel.operands[position];
      if (storages_.at(source).kind == Kind::Arena && pending_reads_.at(source) == 1 &&
          kernel.offsets[position] == 0)
        storages_.emplace(kernel.results[i], storages_.at(source));  // an output keeps its own
    }
  }

  std::vector<Argument> arguments(const std::vector<Tensor>& tensors) {
    std::vector<Argument> result;
    for (const Tensor& tensor : tensors) {
      if (!storages_.contains(tensor)) storages_.emplace(tensor, allocate(tensor));
      result.push_back({storages_.at(tensor), 0});
    }
    return result;
  }

  Storage allocate(const Tensor& tensor) {
    if (const auto source = graph_.sources.find(tensor); source != graph_.sources.end()) {
      plan_.sources.push_back(source->second);
      return {Kind::Source, plan_.sources.size() - 1};
    }
    if (constants_.contains(tensor)) {
      plan_.prepared.push_back(
          {tensor.name(), tensor.type(), permuted(tensor.shape(), graph_.stored_order(tensor))});
      return {Kind::Prepared, plan_.prepared.size() - 1};
    }
    const Expr elements = element_count(tensor.shape());
    const DType type = tensor.type();
    return {Kind::Arena,
            arena_.acquire(is_nibble(type) ? ceil_div(elements, 2) : elements * size_of(type))};
  }

  const Graph& graph_;
  bool for_gpu_;
  std::unordered_set<Tensor> constants_;
  std::unordered_map<Tensor, Storage> storages_;
  std::unordered_map<Tensor, int> pending_reads_;
  std::unordered_map<std::string, size_t> tasks_;  // by key
  ArenaPlanner arena_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const std::filesystem::path& model, const PlanOptions& options) {
  Graph graph = import_model(model, options);
  if (options.check_passes) check_well_formed(graph, "import");
  const auto run = [&](void (*pass)(Graph&), std::string_view name) {
    pass(graph);
    if (options.check_passes) check_well_formed(graph, name);
  };
  run(keep_needed, "keep_needed");
  run(name_first_readers, "name_first_readers");
  run(merge_duplicates, "merge_duplicates");
  run(make_products_integer, "make_products_integer");
  if (!options.for_gpu) run(clamp_narrow_weights, "clamp_narrow_weights");
  run(fold_scales_and_shifts, "fold_scales_and_shifts");
  if (options.half_precision) run(halve_product_operands, "halve_product_operands");
  run(gather_before_dequantizing, "gather_before_dequantizing");
  run(keep_weights_packed, "keep_weights_packed");
  run(split_axes, "split_axes");
  run(place_outputs, "place_outputs");
  run(keep_weights_packed, "keep_weights_packed");  // for the copies that outputs were given
  run(choose_layouts, "choose_layouts");
  run(inline_views, "inline_views");
  run(keep_needed, "keep_needed");
  run(mark_exact_convolutions, "mark_exact_convolutions");
  Plan plan = Planner(graph, options.for_gpu).run(group_into_kernels(graph));
  if (options.check_passes) check_well_formed(plan);
  return plan;
}

}  // namespace hone
