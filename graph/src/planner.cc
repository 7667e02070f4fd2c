#include "planner.h"

#include <algorithm>
#include <span>

#include "arena.h"
#include "formula.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/printer.h"
#include "hone/ir/symbols.h"
#include "plan_builder.h"

namespace hone {
namespace {

using Kind = Storage::Kind;

Expr bytes_of(DType type, const Expr& elements) {
  return is_nibble(type) ? ceil_div(elements, 2) : elements * size_of(type);
}

Expr bytes_of(const Tensor& tensor) {
  return bytes_of(tensor.type(), element_count(tensor.shape()));
}

std::vector<Origin> origins_of(const Graph& graph, const FusionGroup& group) {
  std::vector<size_t> origins;
  for (const size_t member : group.members) {
    const size_t origin = graph.definitions[member].origin;
    if (std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  }
  return permuted(graph.origins, origins);
}

std::span<const GraphOutput> model_outputs(const Graph& graph) {
  return {std::ranges::find(graph.outputs, false, &GraphOutput::is_operand), graph.outputs.end()};
}

/// What the graphs of one variant share.
struct Surroundings {
  PlanBuilder& builder;
  const Variant& variant;
  bool for_gpu;
  PlanSampler& sampler;
  ArenaPlanner arenas;
};

/// Plans one graph. A kernel runs as late as it can: just before the first control that needs it,
/// and so after all those that it needs itself.
class Planner {
 public:
  /// `given` says where the graph's inputs and captures lie.
  Planner(const Graph& graph, std::unordered_map<Tensor, Storage> given, Surroundings& around)
      : graph_(graph),
        around_(around),
        plan_(around.builder.plan),
        constants_(graph.constants()),
        groups_(group_into_kernels(graph, around.sampler)),
        storages_(std::move(given)) {
    for (const FusionGroup& group : groups_) {
      for (const Tensor& result : group.results) producers_.emplace(result, kernels_.size());
      kernels_.push_back(
          make_kernels(graph, group, constants_, around.variant.limits, around.for_gpu));
      for (const FusedKernel& kernel : kernels_.back()) {
        for (const Tensor& operand : kernel.operands) ++pending_reads_[operand];
      }
    }
    for (const Tensor& capture : graph.captures)
      ++pending_reads_[capture];  // it is not ours to free
    for (const GraphOutput& output : graph.outputs) ++pending_reads_[output.tensor];
    for (const GraphOutput& output : model_outputs(graph)) {
      const size_t index = undelivered_.size();
      if (!is_empty(output.info.shape))
        storages_.emplace(output.tensor, Storage{Kind::Output, index});
      undelivered_.emplace(index, &output.info);
    }
    for (const Cache& cache : graph.caches) {
      around.builder.add_symbol(cache.spare);
      for (const Tensor& memory : cache.before)
        storages_.emplace(memory, Storage{Kind::Output, cache.output});
    }
    std::ranges::copy(graph.built_in, std::back_inserter(plan_.built_in));
  }

  program::Steps run() && {
    auto output = graph_.outputs.begin();
    for (const Control& control : graph_.controls) {
      std::vector<Tensor> operands;
      while (operands.size() < control.operands.size()) operands.push_back((output++)->tensor);
      add(control, operands);
    }
    add_stretch(groups_.size(), {});
    while (!undelivered_.empty()) steps_.emplace_back(delivery(undelivered_.begin()->first));
    return std::move(steps_);
  }

 private:
  using Tensors = std::vector<Tensor>;

  [[nodiscard]] SizeFormula formula(const Expr& expr) const { return to_formula(expr, plan_); }

  void add(const Control& control, const Tensors& operands) {
    size_t end = next_group_;
    for (const Tensor& operand : operands) {
      if (producers_.contains(operand)) end = std::max(end, producers_.at(operand) + 1);
    }
    const bool is_host = std::holds_alternative<control::Host>(control.action);
    add_stretch(end, is_host ? control.results : Tensors{});
    std::visit([&](const auto& action) { add(action, control, operands); }, control.action);
    for (const Tensor& operand : operands) end_read(operand);
  }

  void add(const control::Check& check, const Control& /*control*/, const Tensors& /*operands*/) {
    steps_.emplace_back(program::Check{formula(check.holds), check.message, check.otherwise});
  }

  void add(const control::Agree& agree, const Control& /*control*/, const Tensors& /*operands*/) {
    steps_.emplace_back(agree);
  }

  void add(const control::Let& let, const Control& /*control*/, const Tensors& /*operands*/) {
    steps_.emplace_back(program::Let{around_.builder.add_symbol(let.symbol), formula(let.value)});
  }

  void add(const control::Read& read, const Control& /*control*/, const Tensors& operands) {
    for (int64_t i = 0; i < std::ssize(read.symbols); ++i) {
      steps_.emplace_back(program::Read{around_.builder.add_symbol(read.symbols[i]),
                                        place_of(operands[0]), operands[0].type(), i});
    }
  }

  /// A variable has an arena to itself, which grows with what is assigned to it.
  void add(const control::Declare& /*action*/, const Control& control,
           const Tensors& /*operands*/) {
    for (const Tensor& variable : control.results) {
      for (const Expr& extent : variable.shape()) {
        for (const Var& symbol : variables_in(extent)) around_.builder.add_symbol(symbol);
      }
      storages_.emplace(variable, Storage{Kind::Arena, around_.arenas.acquire(0)});
      end_stretch();
    }
  }

  void add(const control::Assign& assign, const Control& control, const Tensors& operands) {
    for (size_t i = 0; i < assign.kept.size(); ++i) {
      const Tensor& value = control.operands[i];
      const size_t slot = storages_.at(operands[assign.kept.size() + i]).index;
      steps_.emplace_back(program::Copy{place_of(operands[i]), formula(bytes_of(value)),
                                        around_.arenas.arena_of(slot), static_cast<int64_t>(slot),
                                        formula(bytes_of(value.type(), assign.kept[i]))});
    }
  }

  void add(const control::Host& host, const Control& control, const Tensors& operands) {
    const auto described = [&](const Tensors& tensors) {
      std::vector<program::Host::Tensor> all;
      for (const Tensor& tensor : tensors)
        all.push_back({place_of(tensor), tensor.type(), formula(bytes_of(tensor))});
      return all;
    };
    steps_.emplace_back(program::Host{host.operation, described(operands),
                                      to_formulas(host.numbers, plan_),
                                      described(control.results)});
  }

  void add(const control::If& branch, const Control& control, const Tensors& operands) {
    std::vector<program::Steps> regions = plan_regions(control, operands);
    steps_.emplace_back(
        program::If{formula(branch.condition), std::move(regions[0]), std::move(regions[1])});
  }

  void add(const control::While& loop, const Control& control, const Tensors& operands) {
    steps_.emplace_back(
        program::While{formula(loop.condition), plan_regions(control, operands)[0]});
  }

  std::vector<program::Steps> plan_regions(const Control& control, const Tensors& operands) {
    std::vector<program::Steps> regions;
    auto operand = operands.begin();
    for (const Graph& region : control.regions) {
      std::unordered_map<Tensor, Storage> given;
      for (const Tensor& capture : region.captures) {
        const auto storage = storages_.find(*operand++);
        if (storage != storages_.end()) given.emplace(capture, storage->second);
      }
      regions.push_back(Planner(region, std::move(given), around_).run());
    }
    return regions;
  }

  /// Adds the calls of the groups before `end`, after the steps that find memory for their results
  /// and for `host_results`.
  void add_stretch(size_t end, const Tensors& host_results) {
    program::Steps calls;
    for (; next_group_ < end; ++next_group_) add_group(calls);
    for (const Tensor& result : host_results) allocate(result);
    end_stretch();
    std::ranges::move(calls, std::back_inserter(steps_));
  }

  void end_stretch() {
    if (const auto stretch = around_.arenas.end_stretch()) {
      steps_.emplace_back(
          program::LayOut{stretch->arena, stretch->first_slot, to_formulas(stretch->bytes, plan_)});
    }
  }

  void add_group(program::Steps& calls) {
    const FusionGroup& group = groups_[next_group_];
    const std::vector<FusedKernel>& kernels = kernels_[next_group_];
    if (constants_.contains(group.results.front())) return add_preparation(kernels.front());
    if (kernels.size() == 1) reuse_overwritten_operands(kernels.front());
    std::vector<Argument> results;
    for (const Tensor& result : group.results) {
      const Storage storage = results.emplace_back(Argument{allocate(result)}).storage;
      if (storage.kind == Kind::Output) steps_.emplace_back(delivery(storage.index));
    }
    for (const FusedKernel& kernel : kernels) {
      Task::Use use = around_.variant.is_rare ? Task::Use::Rare : Task::Use::Usual;
      if (&kernel != kernels.data()) use = Task::Use::Empty;
      const int64_t position = around_.builder.add_call(
          {.operands = operands_of(kernel), .results = results, .symbols = kernel.symbols},
          kernel.workload, origins_of(graph_, group), use);
      calls.emplace_back(program::Call{position, formula(kernel.when)});
    }
    // Later operands go first, so that the main one's slot is the next to be used.
    for (const FusedKernel& kernel : kernels) {
      for (size_t i = kernel.operands.size(); i-- > 0;) end_read(kernel.operands[i]);
    }
  }

  void add_preparation(const FusedKernel& kernel) {
    std::vector<TensorInfo> results;
    results.reserve(kernel.results.size());
    for (const Tensor& tensor : kernel.results) {
      results.push_back(
          {tensor.name(), tensor.type(), permuted(tensor.shape(), graph_.stored_order(tensor))});
    }
    const std::vector<Storage> storages =
        around_.builder.add_preparation(kernel.workload, operands_of(kernel), results);
    for (size_t i = 0; i < storages.size(); ++i) storages_.emplace(kernel.results[i], storages[i]);
  }

  std::vector<Argument> operands_of(const FusedKernel& kernel) {
    std::vector<Argument> operands;
    for (const Tensor& tensor : kernel.operands) {
      if (!storages_.contains(tensor))
        storages_.emplace(tensor, around_.builder.add_source(graph_.sources.at(tensor)));
      operands.push_back({storages_.at(tensor), kernel.offsets[operands.size()]});
    }
    return operands;
  }

  /// An update takes over the slot of the tensor that it updates, if nothing later reads that.
  void reuse_overwritten_operands(const FusedKernel& kernel) {
    const Workload& workload = kernel.workload;
    for (size_t i = 0; i < kernel.results.size(); ++i) {
      const std::optional<Tensor> overwritten =
          overwritten_operand(workload, workload.results()[i]);
      if (!overwritten || storages_.contains(kernel.results[i]))
        continue;  // an output keeps its own
      const size_t position =
          std::ranges::find(workload.operands(), *overwritten, &Operand::tensor) -
          workload.operands().begin();
      const Tensor& source = kernel.operands[position];
      if (constants_.contains(source) || storages_.at(source).kind != Kind::Arena ||
          pending_reads_.at(source) != 1 || kernel.offsets[position] != 0)
        continue;
      storages_.emplace(kernel.results[i], storages_.at(source));
      ++pending_reads_.at(source);  // its slot is now the result's to free
    }
  }

  Storage allocate(const Tensor& tensor) {
    if (!storages_.contains(tensor))
      storages_.emplace(tensor, Storage{Kind::Arena, around_.arenas.acquire(bytes_of(tensor))});
    return storages_.at(tensor);
  }

  void end_read(const Tensor& tensor) {
    const auto storage = storages_.find(tensor);
    if (--pending_reads_[tensor] > 0 || storage == storages_.end()) return;
    if (storage->second.kind == Kind::Arena) around_.arenas.release(storage->second.index);
  }

  program::Deliver delivery(size_t output) {
    const TensorInfo& info = *undelivered_.extract(output).mapped();
    program::Deliver step{static_cast<int64_t>(output), to_formulas(info.shape, plan_)};
    const auto cache = std::ranges::find(graph_.caches, output, &Cache::output);
    if (cache != graph_.caches.end()) {
      step.growth = {static_cast<int64_t>(cache->input), static_cast<int64_t>(cache->axis),
                     formula(cache->kept), formula(cache->end), plan_.positions.at(cache->spare)};
    }
    return step;
  }

  /// A tensor with no elements may have none.
  [[nodiscard]] program::Place place_of(const Tensor& tensor) const {
    const auto found = storages_.find(tensor);
    return found == storages_.end() ? program::Place{} : to_place(found->second);
  }

  const Graph& graph_;
  Surroundings& around_;
  Plan& plan_;
  std::unordered_set<Tensor> constants_;
  std::vector<FusionGroup> groups_;
  std::vector<std::vector<FusedKernel>> kernels_;  // for each group
  std::unordered_map<Tensor, size_t> producers_;   // groups
  size_t next_group_ = 0;
  std::unordered_map<Tensor, Storage> storages_;
  std::unordered_map<Tensor, int> pending_reads_;
  std::map<size_t, const TensorInfo*> undelivered_;
  program::Steps steps_;
};

/// The outputs of the first variant that has any, less the extents on which usual ones disagree.
std::vector<TensorInfo> common_outputs(const ImportedModel& model, PlanBuilder& builder) {
  const Var unknown = symbol_within("?", {.min = 0});
  std::vector<TensorInfo> outputs;
  for (const Variant& variant : model.variants) {
    const std::span<const GraphOutput> own = model_outputs(variant.graph);
    if (outputs.empty())
      std::ranges::transform(own, std::back_inserter(outputs), &GraphOutput::info);
    for (size_t i = 0; i < own.size(); ++i) {
      const auto& [name, type, shape] = own[i].info;
      if (type != outputs[i].type)
        fail("output '{}' is {} or {}, depending on the inputs", name, outputs[i].type, type);
      for (size_t dim = 0; !variant.is_rare && dim < outputs[i].shape.size(); ++dim) {
        if (shape.size() == outputs[i].shape.size() && shape[dim] == outputs[i].shape[dim])
          continue;
        outputs[i].shape[dim] = unknown;
        builder.add_symbol(unknown);
      }
    }
  }
  return outputs;
}

}  // namespace

Plan plan_calls(const ImportedModel& model, bool for_gpu, PlanSampler& sampler) {
  PlanBuilder builder;
  Plan& plan = builder.plan;
  plan.symbols = model.symbols;
  plan.inputs = model.inputs;
  plan.files = model.files;
  plan.metadata = model.metadata;
  for (const ModelSymbol& symbol : model.symbols)
    plan.positions.emplace(symbol.var, plan.positions.size());
  for (const ImportedModel::Default& input : model.defaults) builder.add_symbol(input.flag);

  for (const Variant& variant : model.variants) {
    std::unordered_map<Tensor, Storage> inputs;
    for (const Tensor& input : variant.graph.inputs)
      inputs.emplace(input, Storage{Kind::Input, inputs.size()});
    Surroundings around{builder, variant, for_gpu, sampler};
    plan.program.variants.push_back(Planner(variant.graph, std::move(inputs), around).run());
    plan.program.arenas = std::max(plan.program.arenas, around.arenas.arenas());
    plan.program.slots = std::max(plan.program.slots, around.arenas.slots());
  }
  plan.outputs = common_outputs(model, builder);
  for (const auto& [info, value, flag] : model.defaults) {
    plan.defaults.push_back({info, builder.add_source(value).index, flag});
  }
  return std::move(builder).finish();
}

}  // namespace hone
