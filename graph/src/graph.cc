#include "graph.h"

#include <algorithm>
#include <numeric>

#include "formula.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/thresholds.h"

namespace hone {

DimOrder onnx_order(size_t rank) {
  DimOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

DimOrder Graph::stored_order(const Tensor& tensor) const {
  const auto found = stored_orders.find(tensor);
  return found == stored_orders.end() ? onnx_order(tensor.rank()) : found->second;
}

std::unordered_map<Tensor, size_t> Graph::positions() const {
  std::unordered_map<Tensor, size_t> result;
  for (size_t i = 0; i < definitions.size(); ++i) result.emplace(definitions[i].stage.tensor, i);
  return result;
}

std::unordered_set<Tensor> Graph::constants() const {
  std::unordered_set<Tensor> result;
  for (const auto& source : sources) result.insert(source.first);
  for (const Definition& definition : definitions) {
    const Stage& stage = definition.stage;
    const auto is_constant = [&](const Tensor& input) { return result.contains(input); };
    if (!definition.is_output && std::ranges::all_of(stage.inputs(), is_constant) &&
        symbols_in({stage}).empty()) {
      result.insert(stage.tensor);
    }
  }
  return result;
}

std::unordered_map<Tensor, size_t> Graph::depths() const {
  std::unordered_map<Tensor, size_t> result;
  for (const Definition& definition : definitions) {
    size_t depth = 0;
    for (const Tensor& input : definition.stage.inputs()) depth = std::max(depth, result[input]);
    result[definition.stage.tensor] = depth + (definition.stage.is_reduction() ? 1 : 0);
  }
  return result;
}

std::unordered_set<Tensor> Graph::before_thresholds() const {
  std::vector<Stage> stages;
  stages.reserve(definitions.size());
  for (const Definition& definition : definitions) stages.push_back(definition.stage);
  for (const auto& [info, tensor, is_operand] : outputs) {
    if (!is_operand || !is_float(tensor.type())) continue;
    const Expr element = tensor(Indices(tensor.rank(), 0));
    stages.push_back(
        {.tensor = Tensor("", tensor.type(), {}), .value = unary(UnaryOp::Floor, element)});
  }
  return hone::before_thresholds(stages);
}

std::vector<GraphOutput> operands_as_outputs(const std::vector<Control>& controls) {
  std::vector<GraphOutput> outputs;
  for (const Control& control : controls) {
    for (const Tensor& operand : control.operands)
      outputs.push_back({{operand.name(), operand.type(), operand.shape()}, operand, true});
  }
  return outputs;
}

void check_shape(const Shape& shape) {
  constexpr size_t max_rank = 32;
  require(shape.size() <= max_rank, "rank {} is above the limit of {}", shape.size(), max_rank);
  int64_t elements = 1;
  for (const Expr& dim : shape) {
    const int64_t extent = dim.as_int().value_or(1);
    require(extent >= 0, "the shape {} has a negative extent", shape);
    require(extent <= max_elements / elements, "the shape {} has more than 2^40 elements", shape);
    elements *= std::max<int64_t>(extent, 1);
  }
}

}  // namespace hone
