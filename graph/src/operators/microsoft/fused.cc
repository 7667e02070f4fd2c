// Standard operators that the optimiser has joined. Hone takes them apart, and fuses them itself.
#include <algorithm>

#include "operators/elementwise.h"
#include "operators/microsoft/microsoft.h"
#include "operators/products.h"

namespace hone {
namespace {

Tensors define_gelu(const Node& node, GraphBuilder& graph) {
  return {standard(graph, "Gelu", {node.input(0)})};
}

Tensors define_bias_gelu(const Node& node, GraphBuilder& graph) {
  require_floats({node.input(0), node.input(1)});
  return {standard(graph, "Gelu", {plus_bias(node, 1, node.input(0), graph)})};
}

Tensors define_fast_gelu(const Node& node, GraphBuilder& graph) {
  return {standard(graph, "Gelu", {plus_bias(node, 1, node.input(0), graph)},
                   {{"approximate", "tanh"}})};
}

Tensors define_quick_gelu(const Node& node, GraphBuilder& graph) {
  return {
      standard(graph, "Swish", {node.input(0)}, {{"alpha", node.get("alpha", double{1.702F})}})};
}

/// The attributes of `activation`, in the order of FusedConv's `activation_params`.
std::vector<std::string> parameters_of(std::string_view activation) {
  if (activation == "Clip") return {"min", "max"};
  if (activation == "HardSigmoid") return {"alpha", "beta"};
  if (activation == "LeakyRelu") return {"alpha"};
  return {};
}

/// The fourth input is added before the activation.
Tensors define_fused_conv(const Node& node, GraphBuilder& graph) {
  Tensor y = define_as("Conv", node, graph).front();
  if (node.has_input(3)) {
    require_shape(node.input(3), y.shape());
    y = standard(graph, "Add", {y, node.input(3)});
  }
  const std::string activation = node.choice(
      "activation",
      {"Identity", "Clip", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Tanh"});
  const std::vector<std::string> names = parameters_of(activation);
  const auto values = node.get<std::vector<double>>("activation_params", {});
  require(names.empty() || values.size() == names.size(), "{} takes {} activation_params, got {}",
          activation, names.size(), values.size());
  OnnxAttributes attributes;
  for (size_t i = 0; i < names.size(); ++i) attributes.emplace(names[i], values[i]);
  constexpr int64_t opset_of_clip_with_attributes = 10;
  return {standard(graph, activation, {y}, attributes, opset_of_clip_with_attributes)};
}

Tensors define_fused_gemm(const Node& node, GraphBuilder& graph) {
  const std::string activation =
      node.choice("activation", {"Identity", "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu",
                                 "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  OnnxAttributes attributes;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (const auto* value = node.find<double>("activation_" + name))
      attributes.emplace(name, *value);
  }
  return {standard(graph, activation, {define_as("Gemm", node, graph).front()}, attributes)};
}

/// `transBatchA` takes the rows from the first dimension, and comes before `transA`.
Tensor matmul_factor(const Node& node, size_t position, GraphBuilder& graph) {
  const std::string letter = position == 0 ? "A" : "B";
  Tensor x = node.input(position);
  if (node.flag("transBatch" + letter)) {
    require(x.rank() >= 3, "transBatch{} needs a batch, got the shape {}", letter, x.shape());
    DimOrder order = onnx_order(x.rank());
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    x = transposed(graph, x, order);
  }
  return transposed_if(node, "trans" + letter, x, graph);
}

Tensors define_fused_matmul(const Node& node, GraphBuilder& graph) {
  require_floats({node.input(0), node.input(1)});
  const Tensor y =
      standard(graph, "MatMul", {matmul_factor(node, 0, graph), matmul_factor(node, 1, graph)});
  const double alpha = node.get("alpha", 1.0);
  if (alpha == 1) return {y};
  return map_numbers(graph, {y}, [&](const Elements& x) { return x[0] * like(x[0], alpha); });
}

}  // namespace

std::vector<Operator> fused_operators() {
  return {
      {"com.microsoft.BiasGelu", define_bias_gelu},
      {"com.microsoft.FastGelu", define_fast_gelu},
      {"com.microsoft.FusedConv", define_fused_conv},
      {"com.microsoft.FusedGemm", define_fused_gemm},
      {"com.microsoft.FusedMatMul", define_fused_matmul},
      {"com.microsoft.Gelu", define_gelu},
      {"com.microsoft.QuickGelu", define_quick_gelu},
      {"com.microsoft.TransposeMatMul", define_fused_matmul},
  };
}

}  // namespace hone
