#include "operators/microsoft/microsoft.h"

namespace hone {

std::vector<OperatorFamily> microsoft_families() {
  return {
      {"Fused", fused_operators()},
      {"Normalisations", microsoft_normalization_operators()},
      {"Attention", microsoft_attention_operators()},
      {"Quantisation", qlinear_operators()},
      {"Quantisation in blocks", block_quantized_operators()},
  };
}

Tensors standard_results(GraphBuilder& graph, std::string_view op, Operands inputs,
                         OnnxAttributes attributes, int64_t opset) {
  OnnxNode onnx{.op = std::string(op), .attributes = std::move(attributes)};
  for (const std::optional<Tensor>& input : inputs)
    onnx.inputs.push_back(input ? input->name() : "");
  const Node node(onnx, opset, std::move(inputs));
  Tensors results = define_as(op, node, graph);
  node.require_all_read();
  return results;
}

Tensor standard(GraphBuilder& graph, std::string_view op, Operands inputs,
                OnnxAttributes attributes, int64_t opset) {
  return standard_results(graph, op, std::move(inputs), std::move(attributes), opset).front();
}

Tensors define_as(std::string_view op, const Node& node, GraphBuilder& graph) {
  const Operator* found = find_operator(op);
  require(found != nullptr, "the operator {} is not supported", op);
  return found->define(node, graph);
}

std::optional<Tensor> optional_input(const Node& node, size_t position) {
  return node.has_input(position) ? std::optional(node.input(position)) : std::nullopt;
}

int64_t count_attribute(const Node& node, std::string_view name) {
  require(node.find<int64_t>(name) != nullptr, "its attribute '{}' is missing", name);
  const auto count = node.get<int64_t>(name, 0);
  require(1 <= count && count <= INT32_MAX, "its {} must be from 1 to {}, got {}", name, INT32_MAX,
          count);
  return count;
}

std::optional<double> attention_scale(const Node& node) {
  const double scale = node.get("scale", 0.0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Tensor transposed(GraphBuilder& graph, const Tensor& x, const DimOrder& order) {
  return standard(graph, "Transpose", {x}, {{"perm", Ints(order.begin(), order.end())}});
}

Tensor plus_bias(const Node& node, size_t position, const Tensor& x, GraphBuilder& graph) {
  if (!node.has_input(position)) return x;
  require(x.rank() >= 1, "a scalar cannot have a bias");
  require_shape(node.input(position), {x.shape().back()});
  return standard(graph, "Add", {x, node.input(position)});
}

Tensor scaled_product(GraphBuilder& graph, const ScaledIntegers& a, const ScaledIntegers& b) {
  require_floats({a.scale, b.scale});
  const Tensor sum = standard(graph, "MatMulInteger", {a.values, b.values, a.zero, b.zero});
  return graph.compute(sum.shape(), [&](const Indices& i) {
    const auto scale_at = [&](const Tensor& scale) {
      if (is_unit(element_count(scale.shape()))) return widen(only_element(scale));
      require_broadcasts_to(scale, sum.shape());
      return widen(broadcast_load(scale, i));
    };
    const Expr scale = scale_at(a.scale) * scale_at(b.scale);
    return cast(a.scale.type(), cast(scale.type(), sum(i)) * scale);
  });
}

}  // namespace hone
