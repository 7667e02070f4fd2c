#include "kernels/kernel.h"

#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "kernels/empty_extents.h"
#include "kernels/raw_workload.h"

namespace hone {
namespace {

using Orders = std::unordered_map<Tensor, DimOrder>;

/// The stages' orders. Work that follows a reduction takes that reduction's, so that it reads it at
/// its own indices whatever order its result is stored in.
Orders loop_orders(const Graph& graph, const FusionGroup& group) {
  Orders orders;
  std::unordered_set<Tensor> reduced;
  for (const size_t member : group.members) {
    const Definition& definition = graph.definitions[member];
    const Stage& stage = definition.stage;
    DimOrder order = definition.order.value_or(onnx_order(stage.axes.size()));
    if (stage.is_reduction()) reduced.insert(stage.tensor);
    for (const Load& load : loads_in(stage.value)) {
      if (reduced.contains(stage.tensor) || !reduced.contains(load.tensor)) continue;
      const std::optional<AxisOfDim> axis_of = as_permutation(load, stage.axes);
      if (!axis_of) continue;
      const AxisOfDim walked = permuted(*axis_of, orders.at(load.tensor));
      std::ranges::stable_sort(
          order, {}, [&](size_t axis) { return std::ranges::find(walked, std::optional(axis)); });
      reduced.insert(stage.tensor);
    }
    orders.emplace(stage.tensor, std::move(order));
  }
  return orders;
}

/// The stage that may take `producer`'s formula in place of its tensor, at no extra work.
Stage* sole_elementwise_reader(const Stage& producer, std::vector<Stage>& stages) {
  Stage* reader = nullptr;
  int reads = 0;
  for (Stage& stage : stages) {
    visit(stage.value, [&](const Expr& part) {
      const auto* load = part.as<Load>();
      if (load == nullptr || load->tensor != producer.tensor) return;
      ++reads;
      if (!stage.is_reduction() && as_permutation(*load, stage.axes)) reader = &stage;
    });
  }
  return reads == 1 ? reader : nullptr;
}

void merge_elementwise_stages(RawWorkload& raw) {
  for (auto stage = raw.stages.begin(); stage != raw.stages.end();) {
    const bool stays =
        !is_elementwise(*stage) || std::ranges::count(raw.results, stage->tensor) > 0;
    if (Stage* reader = stays ? nullptr : sole_elementwise_reader(*stage, raw.stages)) {
      reader->value = inline_stage(reader->value, *stage);
      stage = raw.stages.erase(stage);
    } else {
      ++stage;
    }
  }
  for (Stage& stage : raw.stages) stage.value = simplify(stage.value);
}

std::vector<Tensor> operands_of(const std::vector<Stage>& stages) {
  std::vector<Tensor> operands;
  std::unordered_set<Tensor> seen;
  for (const Stage& stage : stages) seen.insert(stage.tensor);
  for (const Stage& stage : stages) {
    for (const Tensor& input : stage.inputs()) {
      if (seen.insert(input).second) operands.push_back(input);
    }
  }
  return operands;
}

/// Lists the dimensions of `tensor` in `order`, without the units, and lays them out as `stored`.
void reorder(RawWorkload& raw, const Tensor& tensor, DimOrder order, const DimOrder& stored) {
  std::erase_if(order, [&](size_t dim) { return is_unit(tensor.dim(dim)); });
  std::vector<Expr> strides(tensor.rank());
  Expr stride = 1;
  for (size_t i = stored.size(); i-- > 0;) {
    strides[stored[i]] = stride;
    stride = stride * tensor.dim(stored[i]);
  }
  for (Stage& stage : raw.stages) {
    if (stage.tensor == tensor) stage.axes = permuted(stage.axes, order);
  }
  const Tensor reordered =
      tensor.alike(tensor.name(), permuted(tensor.shape(), order), permuted(strides, order));
  raw.replace(tensor, reordered, [&](const Indices& i) { return permuted(i, order); });
}

void apply_layouts(RawWorkload& raw, const Graph& graph, const Orders& loop_orders) {
  for (const RawOperand& operand : std::vector(raw.operands)) {
    const DimOrder order = graph.stored_order(operand.argument);
    reorder(raw, operand.tensor, order, order);
  }
  for (const Stage& stage : std::vector(raw.stages)) {
    const DimOrder& order = loop_orders.at(stage.tensor);
    const bool is_result = std::ranges::count(raw.results, stage.tensor) > 0;
    reorder(raw, stage.tensor, order, is_result ? graph.stored_order(stage.tensor) : order);
  }
}

/// `values` are those of the workload's symbols, in the model's.
FusedKernel finish(RawWorkload raw, const Substitution& values, const Graph& graph,
                   const FusionGroup& group, bool is_preparation, bool for_gpu) {
  constexpr int64_t gpu_alignment = 16;
  reshape_operands(raw, for_gpu ? gpu_alignment : 1);
  coalesce_axes(raw);
  BoundSymbols bound = bind_symbols(raw);
  for (Expr& value : bound.values) value = simplify(substitute(value, values));

  // Weight preparation is not scheduled, so its operands stay as they are.

  std::vector<Operand> operands;
  std::vector<Tensor> arguments;
  std::vector<Expr> offsets;
  for (const RawOperand& operand : raw.operands) {
    const bool by_value =
        for_gpu && !is_preparation && operand.tensor.span() == 1 &&
        (operand.is_constant || std::ranges::count(graph.inputs, operand.argument) > 0);
    operands.push_back({operand.tensor, !is_preparation && operand.is_constant, by_value});
    arguments.push_back(operand.argument);
    offsets.push_back(simplify(substitute(operand.offset, values)));
  }
  const Workload workload(operands, raw.stages, raw.results, bound.symbols);
  return {workload.with_names({workload.names().given, /*are_spoken=*/false}), std::move(arguments),
          std::move(offsets), group.results, std::move(bound.values)};
}

}  // namespace

std::vector<FusedKernel> make_kernels(const Graph& graph, const FusionGroup& group,
                                      const std::unordered_set<Tensor>& constants,
                                      const Limits& limits, bool for_gpu) {
  RawWorkload raw{.results = group.results};
  for (const size_t member : group.members) raw.stages.push_back(graph.definitions[member].stage);
  merge_elementwise_stages(raw);
  for (const Tensor& operand : operands_of(raw.stages)) {
    raw.operands.push_back({operand, operand, 0, constants.contains(operand)});
  }
  apply_layouts(raw, graph, loop_orders(graph, group));

  const bool is_preparation = constants.contains(group.results.front());
  std::vector<FusedKernel> kernels;
  for (auto& [workload, values, when] : with_positive_symbols(std::move(raw), limits)) {
    kernels.push_back(finish(std::move(workload), values, graph, group, is_preparation, for_gpu));
    kernels.back().when = when;
  }
  return kernels;
}

}  // namespace hone
