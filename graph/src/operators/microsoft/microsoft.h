#pragma once
// ONNX Runtime's own operators, which its optimiser, its quantisers and its GenAI builder write.
// Most are spelled with standard operators, and so give the same formulas as those.
#include "operators/operator.h"

namespace hone {

std::vector<OperatorFamily> microsoft_families();

std::vector<Operator> block_quantized_operators();
std::vector<Operator> fused_operators();
std::vector<Operator> microsoft_attention_operators();
std::vector<Operator> microsoft_normalization_operators();
std::vector<Operator> qlinear_operators();

Tensors define_group_query_attention(const Node& node, GraphBuilder& graph);

// What the families share.

/// Inputs of which some may be left out.
using Operands = std::vector<std::optional<Tensor>>;

/// The results of the standard operator `op`.
Tensors standard_results(GraphBuilder& graph, std::string_view op, Operands inputs,
                         OnnxAttributes attributes = {}, int64_t opset = newest_opset);
/// The first of them.
Tensor standard(GraphBuilder& graph, std::string_view op, Operands inputs,
                OnnxAttributes attributes = {}, int64_t opset = newest_opset);
/// Defines `node` as if its operator were `op`, which reads the attributes and inputs that it
/// knows.
Tensors define_as(std::string_view op, const Node& node, GraphBuilder& graph);

std::optional<Tensor> optional_input(const Node& node, size_t position);
/// Adds to `attributes` those of `names` that the node has.
template <class Value>
void pass_on(const Node& node, std::initializer_list<std::string_view> names,
             OnnxAttributes& attributes) {
  for (const std::string_view name : names) {
    if (const auto* value = node.find<Value>(name)) attributes.emplace(name, *value);
  }
}
/// Refuses the node unless attribute `name` is absent or is `value`.
template <class Value>
void require_attribute(const Node& node, std::string_view name, const Value& value) {
  const Value given = node.get(name, value);
  if (given != value) fail<Unsupported>("its {} must be {}, got {}", name, value, given);
}
/// An attribute that the node must have, and that is at least 1.
int64_t count_attribute(const Node& node, std::string_view name);
/// The attribute `scale` of an attention, where 0 stands for the usual one.
std::optional<double> attention_scale(const Node& node);

Tensor transposed(GraphBuilder& graph, const Tensor& x, const DimOrder& order);
/// `x` plus input `position`, a list along its last dimension, if the node has that.
Tensor plus_bias(const Node& node, size_t position, const Tensor& x, GraphBuilder& graph);

/// Integers, and what they stand for: `(values - zero) * scale`.
struct ScaledIntegers {
  Tensor values, scale;
  std::optional<Tensor> zero;
};
/// The product of the integers, which is exact, times both scales.
Tensor scaled_product(GraphBuilder& graph, const ScaledIntegers& a, const ScaledIntegers& b);

}  // namespace hone
