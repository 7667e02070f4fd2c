// Operators on scaled integers. Products stay in integers; the others dequantise, compute in floats
// and quantise again, which fusion makes one pass over bytes.
#include <algorithm>

#include "operators/microsoft/microsoft.h"
#include "operators/products.h"
#include "operators/views.h"

namespace hone {
namespace {

/// Input `position` as floats. Its scale and its zero point follow it.
Tensor dequantized(const Node& node, size_t position, GraphBuilder& graph) {
  const Tensor& x = node.input(position);
  require(is_byte(x.type()), "expected integers of 8 bits, got {}", x.type());
  return standard(
      graph, "DequantizeLinear",
      {x, reshaped(graph, node.input(position + 1), {}), optional_input(node, position + 2)});
}

/// `y` as integers of `type`, by the scale in input `position` and the zero point after that.
Tensors quantized(const Node& node, size_t position, const Tensor& y, DType type,
                  GraphBuilder& graph) {
  const Tensor zero = node.has_input(position + 1) ? node.input(position + 1)
                                                   : graph.compute({}, everywhere(cast(type, 0)));
  return {standard(graph, "QuantizeLinear", {y, reshaped(graph, node.input(position), {}), zero})};
}

/// The standard operator `op` on the first input.
Tensors of_one(const Node& node, GraphBuilder& graph, std::string_view op,
               OnnxAttributes attributes = {}, int64_t opset = newest_opset) {
  const Tensor y = standard(graph, op, {dequantized(node, 0, graph)}, std::move(attributes), opset);
  return quantized(node, 3, y, node.input(0).type(), graph);
}

Tensors of_two(const Node& node, GraphBuilder& graph, std::string_view op) {
  const Tensor y = standard(graph, op, {dequantized(node, 0, graph), dequantized(node, 3, graph)});
  return quantized(node, 6, y, node.input(0).type(), graph);
}

Tensors define_qlinear_add(const Node& node, GraphBuilder& graph) {
  return of_two(node, graph, "Add");
}
Tensors define_qlinear_mul(const Node& node, GraphBuilder& graph) {
  return of_two(node, graph, "Mul");
}

Tensors define_qlinear_sigmoid(const Node& node, GraphBuilder& graph) {
  return of_one(node, graph, "Sigmoid");
}

Tensors define_qlinear_leaky_relu(const Node& node, GraphBuilder& graph) {
  OnnxAttributes attributes;
  pass_on<double>(node, {"alpha"}, attributes);
  return of_one(node, graph, "LeakyRelu", attributes);
}

Tensors define_qlinear_softmax(const Node& node, GraphBuilder& graph) {
  return of_one(node, graph, "Softmax", {{"axis", node.get<int64_t>("axis", -1)}},
                count_attribute(node, "opset"));
}

Tensors define_qlinear_where(const Node& node, GraphBuilder& graph) {
  const Tensor y = standard(
      graph, "Where", {node.input(0), dequantized(node, 1, graph), dequantized(node, 4, graph)});
  return quantized(node, 7, y, node.input(1).type(), graph);
}

/// The result's scale and zero point come first.
Tensors define_qlinear_concat(const Node& node, GraphBuilder& graph) {
  const DType type = node.input(2).type();
  Operands parts;
  for (size_t position = 2; position < node.input_count(); position += 3)
    parts.emplace_back(quantized(node, 0, dequantized(node, position, graph), type, graph).front());
  OnnxAttributes attributes;
  pass_on<int64_t>(node, {"axis"}, attributes);
  return {standard(graph, "Concat", parts, attributes)};
}

OnnxAttributes window_of(const Node& node) {
  OnnxAttributes attributes;
  pass_on<Ints>(node, {"dilations", "kernel_shape", "pads", "strides"}, attributes);
  pass_on<int64_t>(node, {"ceil_mode", "count_include_pad", "group"}, attributes);
  pass_on<std::string>(node, {"auto_pad"}, attributes);
  return attributes;
}

/// The standard operator `op` on images, whose channels may come last in its first input and
/// result.
Tensor on_images(const Node& node, GraphBuilder& graph, std::string_view op, Operands inputs,
                 bool channels_last) {
  if (!channels_last) return standard(graph, op, inputs, window_of(node));
  const Tensor x = inputs.front().value();
  require_channels(x);
  DimOrder to_first = onnx_order(x.rank());
  DimOrder to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  inputs.front() = transposed(graph, x, to_first);
  return transposed(graph, standard(graph, op, inputs, window_of(node)), to_last);
}

Tensors pool(const Node& node, GraphBuilder& graph, std::string_view op) {
  const Tensor y =
      on_images(node, graph, op, {dequantized(node, 0, graph)}, node.flag("channels_last"));
  return quantized(node, 3, y, node.input(0).type(), graph);
}

Tensors define_qlinear_average_pool(const Node& node, GraphBuilder& graph) {
  return pool(node, graph, "AveragePool");
}

Tensors define_qlinear_global_average_pool(const Node& node, GraphBuilder& graph) {
  return pool(node, graph, "GlobalAveragePool");
}

Tensors define_nhwc_max_pool(const Node& node, GraphBuilder& graph) {
  return {on_images(node, graph, "MaxPool", {node.input(0)}, true)};
}

Tensors define_microsoft_qlinear_conv(const Node& node, GraphBuilder& graph) {
  const Tensors inputs = node.inputs();
  return {on_images(node, graph, "QLinearConv", {inputs.begin(), inputs.end()},
                    node.flag("channels_last"))};
}

/// The bias is added to the integer sums. With no scale of its own, the result stays in floats.
Tensors define_qgemm(const Node& node, GraphBuilder& graph) {
  const Tensor a = transposed_if(node, "transA", node.input(0), graph);
  const Tensor b = transposed_if(node, "transB", node.input(3), graph);
  require(a.rank() == 2 && b.rank() == 2, "expected matrices, got the shapes {} and {}", a.shape(),
          b.shape());
  Tensor sum =
      standard(graph, "MatMulInteger", {a, b, optional_input(node, 2), optional_input(node, 5)});
  if (node.has_input(6)) {
    require_broadcasts_to(node.input(6), sum.shape());
    sum = standard(graph, "Add", {sum, node.input(6)});
  }
  const Tensor& columns = node.input(4);
  require_floats({node.input(1), columns});
  require_broadcasts_to(columns, {b.dim(1)});
  const bool requantizes = node.has_input(7);
  if (requantizes) require_floats({columns, node.input(7)});
  const Tensor ratio = graph.compute(columns.shape(), [&](const Indices& i) {
    const Expr left = widen(only_element(node.input(1)));
    const Expr scale = like(left, node.get("alpha", 1.0)) * left * widen(columns(i));
    return requantizes ? scale / widen(only_element(node.input(7))) : scale;
  });
  const Tensor y = graph.compute(sum.shape(), [&](const Indices& i) {
    return cast(ratio.type(), sum(i)) * broadcast_load(ratio, i);
  });
  if (!requantizes) return {y};
  const Tensor one = graph.compute({}, everywhere(constant(y.type(), 1.0)));
  return {standard(graph, "QuantizeLinear", {y, one, node.input(8)})};
}

Tensors define_matmul_integer_to_float(const Node& node, GraphBuilder& graph) {
  const Tensor y = scaled_product(graph, {node.input(0), node.input(2), optional_input(node, 4)},
                                  {node.input(1), node.input(3), optional_input(node, 5)});
  return {plus_bias(node, 6, y, graph)};
}

Tensors define_dynamic_quantize_matmul(const Node& node, GraphBuilder& graph) {
  const Tensors a = standard_results(graph, "DynamicQuantizeLinear", {node.input(0)});
  const Tensor y = scaled_product(graph, {a[0], a[1], a[2]},
                                  {node.input(1), node.input(2), optional_input(node, 3)});
  return {plus_bias(node, 4, y, graph)};
}

/// The weights in input `position` as LSTM takes them. Their scale in input `scale_position`, and
/// their zero point after it, hold a value for each direction, or for each of its columns.
Tensor recurrent_weights(const Node& node, size_t position, size_t scale_position,
                         GraphBuilder& graph) {
  const Tensor& w = node.input(position);
  const Tensor& scale = node.input(scale_position);
  const Tensor& zero = node.input(scale_position + 1);
  require(is_byte(w.type()) && w.rank() == 3, "expected bytes in 3 dimensions, got {}{}", w.type(),
          w.shape());
  require_floats({scale});
  require_same_type({w, zero});
  require_shape(scale, scale.rank() == 1 ? Shape{w.dim(0)} : Shape{w.dim(0), w.dim(2)});
  require_shape(zero, scale.shape());
  return graph.compute({w.dim(0), w.dim(2), w.dim(1)}, [&](const Indices& i) {
    const Indices own = slice(i, 0, scale.rank());
    const Expr steps = cast(DType::I32, w(i[0], i[2], i[1])) - cast(DType::I32, zero(own));
    return cast(scale.type(), steps) * scale(own);
  });
}

/// Unlike ONNX Runtime, it leaves the inputs and the states in floats.
Tensors define_dynamic_quantize_lstm(const Node& node, GraphBuilder& graph) {
  constexpr size_t first_scale = 8;
  Operands inputs{node.input(0), recurrent_weights(node, 1, first_scale, graph),
                  recurrent_weights(node, 2, first_scale + 2, graph)};
  while (inputs.size() < first_scale) inputs.push_back(optional_input(node, inputs.size()));
  OnnxAttributes attributes;
  pass_on<int64_t>(node, {"hidden_size", "input_forget"}, attributes);
  pass_on<double>(node, {"clip"}, attributes);
  pass_on<std::string>(node, {"direction"}, attributes);
  pass_on<std::vector<std::string>>(node, {"activations"}, attributes);
  pass_on<std::vector<double>>(node, {"activation_alpha", "activation_beta"}, attributes);
  return standard_results(graph, "LSTM", inputs, attributes);
}

Tensors define_quantize_as_standard(const Node& node, GraphBuilder& graph) {
  return define_as("QuantizeLinear", node, graph);
}

Tensors define_dequantize_as_standard(const Node& node, GraphBuilder& graph) {
  return define_as("DequantizeLinear", node, graph);
}

}  // namespace

std::vector<Operator> qlinear_operators() {
  return {
      {"com.microsoft.DequantizeLinear", define_dequantize_as_standard},
      {"com.microsoft.DynamicQuantizeLSTM", define_dynamic_quantize_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", define_dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", define_matmul_integer_to_float},
      {"com.microsoft.NhwcMaxPool", define_nhwc_max_pool},
      {"com.microsoft.QGemm", define_qgemm},
      {"com.microsoft.QLinearAdd", define_qlinear_add},
      {"com.microsoft.QLinearAveragePool", define_qlinear_average_pool},
      {"com.microsoft.QLinearConcat", define_qlinear_concat},
      {"com.microsoft.QLinearConv", define_microsoft_qlinear_conv},
      {"com.microsoft.QLinearGlobalAveragePool", define_qlinear_global_average_pool},
      {"com.microsoft.QLinearLeakyRelu", define_qlinear_leaky_relu},
      {"com.microsoft.QLinearMul", define_qlinear_mul},
      {"com.microsoft.QLinearSigmoid", define_qlinear_sigmoid},
      {"com.microsoft.QLinearSoftmax", define_qlinear_softmax},
      {"com.microsoft.QLinearWhere", define_qlinear_where},
      {"com.microsoft.QuantizeLinear", define_quantize_as_standard},
  };
}

}  // namespace hone
