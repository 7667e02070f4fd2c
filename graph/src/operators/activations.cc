// Activation functions. All but Shrink and ThresholdedRelu pass NaN through.
#include <numbers>

#include "operators/elementwise.h"

namespace hone {
namespace {

Expr exp(const Expr& x) { return unary(UnaryOp::Exp, x); }
Expr tanh(const Expr& x) { return unary(UnaryOp::Tanh, x); }
Expr one_plus(const Expr& x) { return like(x, 1) + x; }
Expr if_negative(const Expr& x, const Expr& value) { return select(x < like(x, 0), value, x); }
Expr unit_clamp(const Expr& x) { return minimum(maximum(x, like(x, 0)), like(x, 1)); }

/// Attribute `name`, in the type of `x`.
Expr parameter(const Node& node, const Expr& x, std::string_view name, float otherwise) {
  return like(x, node.get(name, double{otherwise}));
}

Expr celu(const Node& node, const Expr& x) {
  const Expr alpha = parameter(node, x, "alpha", 1);
  return if_negative(x, alpha * (exp(x * reciprocal(alpha)) - like(x, 1)));
}

Expr elu(const Node& node, const Expr& x) {
  return if_negative(x, parameter(node, x, "alpha", 1) * (exp(x) - like(x, 1)));
}

Expr selu(const Node& node, const Expr& x) {
  return parameter(node, x, "gamma", 1.05070102F) *
         if_negative(x, parameter(node, x, "alpha", 1.67326319F) * (exp(x) - like(x, 1)));
}

Expr gelu(const Node& node, const Expr& x) {
  using namespace std::numbers;
  const Expr step = node.choice("approximate", {"none", "tanh"}) == "tanh"
                        ? tanh((x + x * x * x * like(x, 0.044715)) * like(x, sqrt2 * inv_sqrtpi))
                        : unary(UnaryOp::Erf, x * like(x, 1 / sqrt2));
  return x * like(x, 0.5) * one_plus(step);
}

Expr hard_sigmoid(const Node& node, const Expr& x) {
  return unit_clamp(x * parameter(node, x, "alpha", 0.2F) + parameter(node, x, "beta", 0.5F));
}

Expr hard_swish(const Node& /*node*/, const Expr& x) {
  return x * unit_clamp(x * like(x, 1.0 / 6) + like(x, 0.5));
}

Expr leaky_relu(const Node& node, const Expr& x) {
  return if_negative(x, x * parameter(node, x, "alpha", 0.01F));
}

Expr sigmoid(const Node& /*node*/, const Expr& x) { return reciprocal(one_plus(exp(-x))); }

Expr swish(const Node& node, const Expr& x) {
  return x / one_plus(exp(x * -parameter(node, x, "alpha", 1)));
}

/// log(1 + exp(x)), which neither overflows for a large `x` nor vanishes for a very negative one.
Expr softplus(const Node& /*node*/, const Expr& x) {
  const Expr small = exp(-unary(UnaryOp::Abs, x));
  const Expr kept = one_plus(small) - like(x, 1);  // what rounding leaves of it
  return maximum(x, like(x, 0)) + select(equal(kept, like(x, 0)), small,
                                         unary(UnaryOp::Log, one_plus(small)) * small / kept);
}

Expr mish(const Node& node, const Expr& x) { return x * tanh(softplus(node, x)); }

Expr softsign(const Node& /*node*/, const Expr& x) { return x / one_plus(unary(UnaryOp::Abs, x)); }

Expr thresholded_relu(const Node& node, const Expr& x) {
  return select(x > parameter(node, x, "alpha", 1), x, like(x, 0));
}

template <Expr (*formula)(const Node&, const Expr&)>
Tensors define_activation(const Node& node, GraphBuilder& graph) {
  return map_floats(node, graph, std::bind_front(formula, std::cref(node)));
}

/// The activation of the first input, times the second.
template <Expr (*formula)(const Node&, const Expr&)>
Tensors define_gated(const Node& node, GraphBuilder& graph) {
  require_floats({node.input(0)});
  require_shape(node.input(1), node.input(0).shape());
  return map_numbers(graph, {node.input(0), node.input(1)},
                     [&](const Elements& x) { return formula(node, x[0]) * x[1]; });
}

Tensors define_shrink(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0)}, [&](const Elements& in) {
    const Expr x = is_float(in[0].type()) ? in[0] : cast(DType::F64, in[0]);
    const Expr limit = parameter(node, x, "lambd", 0.5F);
    const Expr bias = parameter(node, x, "bias", 0);
    return select(x < -limit, x + bias, select(x > limit, x - bias, like(x, 0)));
  });
}

Tensors define_relu(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0)},
                     [](const Elements& x) { return maximum(x[0], like(x[0], 0)); });
}

Tensors define_prelu(const Node& node, GraphBuilder& graph) {
  require_broadcasts_to(node.input(1), node.input(0).shape());
  return map_numbers(graph, {node.input(0), node.input(1)},
                     [](const Elements& x) { return if_negative(x[0], x[0] * x[1]); });
}

/// The bounds were attributes until opset 11. The upper one wins if they cross.
Tensors define_clip(const Node& node, GraphBuilder& graph) {
  const auto bound = [&](size_t position, std::string_view name) -> std::optional<Expr> {
    if (node.opset() < 11) {
      const auto* value = node.find<double>(name);
      if (value != nullptr) return constant(widen(node.input(0).type()), *value);
    } else if (node.has_input(position)) {
      require_same_type({node.input(0), node.input(position)});
      return widen(only_element(node.input(position)));
    }
    return std::nullopt;
  };
  return map_numbers(graph, {node.input(0)}, [&](const Elements& x) {
    Expr value = x[0];
    if (const auto low = bound(1, "min")) value = maximum(value, *low);
    if (const auto high = bound(2, "max")) value = minimum(value, *high);
    return value;
  });
}

}  // namespace

std::vector<Operator> activation_operators() {
  return {
      {"Celu", define_activation<celu>},
      {"Clip", define_clip},
      {"Elu", define_activation<elu>},
      {"GeGLU", define_gated<gelu>},
      {"Gelu", define_activation<gelu>},
      {"HardSigmoid", define_activation<hard_sigmoid>},
      {"HardSwish", define_activation<hard_swish>},
      {"LeakyRelu", define_activation<leaky_relu>},
      {"Mish", define_activation<mish>},
      {"PRelu", define_prelu},
      {"Relu", define_relu},
      {"Selu", define_activation<selu>},
      {"Shrink", define_shrink},
      {"Sigmoid", define_activation<sigmoid>},
      {"Softplus", define_activation<softplus>},
      {"Softsign", define_activation<softsign>},
      {"SwiGLU", define_gated<swish>},
      {"Swish", define_activation<swish>},
      {"ThresholdedRelu", define_activation<thresholded_relu>},
  };
}

}  // namespace hone
