// Arithmetic, logic and casts: each element comes from the same element of the broadcast inputs.
#include "operators/elementwise.h"

#include <cmath>
#include <span>
#include <tuple>

#include "hone/core/narrow_types.h"
#include "operators/wide_integers.h"

namespace hone {
namespace {

Tensor map_elements(GraphBuilder& graph, const Tensors& inputs, const ElementFormula& formula) {
  Shape shape;
  for (const Tensor& input : inputs) shape = broadcast(shape, input.shape());
  return graph.compute(shape, [&](const Indices& i) {
    Elements elements;
    for (const Tensor& input : inputs) elements.push_back(broadcast_load(input, i));
    return formula(elements);
  });
}

void require_booleans(const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    require(tensor.type() == DType::Bool, "expected bool, got {}", tensor.type());
  }
}

template <UnaryOp op>
Tensors define_unary(const Node& node, GraphBuilder& graph) {
  if (op >= UnaryOp::Sqrt) require_floats({node.input(0)});
  return map_numbers(graph, {node.input(0)}, [](const Elements& x) { return unary(op, x[0]); });
}

template <BinaryOp op>
Tensors define_binary(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0), node.input(1)},
                     [](const Elements& x) { return binary(op, x[0], x[1]); });
}

/// Combines by halves, so that many inputs make no deep formula.
Expr combined(BinaryOp op, std::span<const Expr> x) {
  if (x.size() == 1) return x[0];
  const size_t half = (x.size() + 1) / 2;
  return binary(op, combined(op, x.first(half)), combined(op, x.subspan(half)));
}

template <BinaryOp op>
Tensors define_variadic(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, node.inputs(), [](const Elements& x) { return combined(op, x); });
}

Tensors define_mean(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, node.inputs(), [](const Elements& x) {
    if (is_float(x[0].type())) return combined(BinaryOp::Add, x) / cast(x[0].type(), x.size());
    const auto sum_of = [&](const ExprFunction& term) {
      Elements terms;
      for (const Expr& element : x) terms.push_back(term(element));
      return everywhere(combined(BinaryOp::Add, terms));
    };
    return integer_mean(x[0].type(), sum_of, everywhere(x.size()), x.size(),
                        Rounding::TowardZero)({});
  });
}

Tensors define_reciprocal(const Node& node, GraphBuilder& graph) {
  return map_floats(node, graph, reciprocal);
}

Tensors define_sign(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0)}, [](const Elements& in) {
    const Expr& x = in[0];
    return select(x > like(x, 0), like(x, 1), select(x < like(x, 0), like(x, -1), x));
  });
}

/// The remainder has the divisor's sign, or with `fmod` the dividend's.
Tensors define_mod(const Node& node, GraphBuilder& graph) {
  return map_numbers(graph, {node.input(0), node.input(1)}, [&](const Elements& x) {
    Expr rest = x[0] % x[1];
    if (node.flag("fmod") || is_unsigned(rest.type())) return rest;
    const Expr zero = like(rest, 0);
    Expr moved =
        select(not_equal(rest, zero) && not_equal(rest < zero, x[1] < zero), rest + x[1], rest);
    if (!is_float(rest.type())) return moved;
    return select(x[1] < zero, -unary(UnaryOp::Abs, moved),
                  unary(UnaryOp::Abs, moved));  // if 0 too
  });
}

/// An exact power, as a product. More than 64 factors overflow unless they are 0, 1 or -1, and
/// then only their parity counts.
Tensor integer_power(GraphBuilder& graph, const Tensor& base, const Tensor& exponent) {
  constexpr int most = 64;
  const auto factor = [&](const Indices& i, const Indices& k) {
    const Expr x = broadcast_load(base, i);
    const Expr signed_count = cast(DType::I64, broadcast_load(exponent, i));
    const Expr count = unary(UnaryOp::Abs, signed_count);
    const Expr limit = like(count, most) - count % like(count, 2);
    return select(cast(DType::I64, k[0]) < minimum(count, limit),
                  select(signed_count < like(count, 0), reciprocal(x), x), like(x, 1));
  };
  return graph.reduce(broadcast(base.shape(), exponent.shape()), Reducer::Product, {most}, factor);
}

Tensors define_pow(const Node& node, GraphBuilder& graph) {
  const Tensor& base = node.input(0);
  const Tensor& exponent = node.input(1);
  require_numbers({base});
  require_numbers({exponent});
  if (!is_float(base.type()) && !is_float(exponent.type())) {
    return {integer_power(graph, base, exponent)};
  }
  const DType type = is_float(base.type()) ? widen(base.type()) : DType::F64;
  const std::optional<Expr> known = known_scalar(exponent, graph);
  const Constant* fixed = known ? known->as<Constant>() : nullptr;
  return {map_elements(graph, {base, exponent}, [&](const Elements& in) {
    const Expr x = cast(type, in[0]);
    return cast(base.type(), fixed != nullptr ? fixed_power(x, to_double(fixed->value))
                                              : binary(BinaryOp::Pow, x, cast(type, in[1])));
  })};
}

template <BinaryOp op, bool swapped = false>
Tensors define_comparison(const Node& node, GraphBuilder& graph) {
  const Tensors inputs{node.input(swapped ? 1 : 0), node.input(swapped ? 0 : 1)};
  require_same_type(inputs);
  return {map_elements(graph, inputs,
                       [](const Elements& x) { return binary(op, widen(x[0]), widen(x[1])); })};
}

template <BinaryOp op>
Tensors define_logic(const Node& node, GraphBuilder& graph) {
  require_booleans({node.input(0)});
  return define_comparison<op>(node, graph);
}

Tensors define_not(const Node& node, GraphBuilder& graph) {
  require_booleans({node.input(0)});
  return {map_elements(graph, {node.input(0)}, [](const Elements& x) { return !x[0]; })};
}

void require_integers(const Tensor& x) {
  require(!is_float(x.type()), "expected integers, got {}", x.type());
}

template <BinaryOp op>
Tensors define_bitwise(const Node& node, GraphBuilder& graph) {
  require_integers(node.input(0));
  return define_binary<op>(node, graph);
}

Tensors define_bitwise_not(const Node& node, GraphBuilder& graph) {
  require_integers(node.input(0));
  return map_numbers(graph, {node.input(0)}, [](const Elements& x) {
    return binary(BinaryOp::BitXor, x[0], constant(x[0].type(), int64_t{-1}));
  });
}

Tensors define_bit_shift(const Node& node, GraphBuilder& graph) {
  require(!node.get<std::string>("direction", "").empty(), "it has no attribute 'direction'");
  return node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT"
             ? define_bitwise<BinaryOp::ShiftLeft>(node, graph)
             : define_bitwise<BinaryOp::ShiftRight>(node, graph);
}

Tensors define_is_nan(const Node& node, GraphBuilder& graph) {
  require_floats({node.input(0)});
  return {
      map_elements(graph, {node.input(0)}, [](const Elements& x) { return is_nan(widen(x[0])); })};
}

Tensors define_is_inf(const Node& node, GraphBuilder& graph) {
  require_floats({node.input(0)});
  return {map_elements(graph, {node.input(0)}, [&](const Elements& in) {
    const Expr x = widen(in[0]);
    return (boolean(node.flag("detect_positive", true)) && equal(x, like(x, HUGE_VAL))) ||
           (boolean(node.flag("detect_negative", true)) && equal(x, like(x, -HUGE_VAL)));
  })};
}

Tensors define_where(const Node& node, GraphBuilder& graph) {
  require_booleans({node.input(0)});
  require_same_type({node.input(1), node.input(2)});
  return {map_elements(graph, {node.input(0), node.input(1), node.input(2)},
                       [](const Elements& x) { return select(x[0], x[1], x[2]); })};
}

/// These concern floats of 8 bits alone, which are refused.
void ignore_float8_modes(const Node& node) {
  std::ignore = node.flag("saturate");
  std::ignore = node.choice("round_mode", {"up", "down", "nearest"});
}

Tensors define_cast(const Node& node, GraphBuilder& graph) {
  ignore_float8_modes(node);
  const auto* to = node.find<int64_t>("to");
  require(to != nullptr && *to != 0, "it has no attribute 'to'");
  return {converted(graph, node.input(0), node.type("to", DType::F32))};
}

Tensors define_cast_like(const Node& node, GraphBuilder& graph) {
  ignore_float8_modes(node);
  return {converted(graph, node.input(0), node.input(1).type())};
}

}  // namespace

Tensors map_numbers(GraphBuilder& graph, const Tensors& inputs, const ElementFormula& formula) {
  require_numbers(inputs);
  return {map_elements(graph, inputs, [&](Elements x) {
    for (Expr& element : x) element = widen(element);
    return cast(inputs.front().type(), formula(x));
  })};
}

Tensors map_floats(const Node& node, GraphBuilder& graph, const ExprFunction& formula) {
  require_floats({node.input(0)});
  return map_numbers(graph, {node.input(0)}, [&](const Elements& x) { return formula(x[0]); });
}

Expr fixed_power(const Expr& x, double exponent) {
  constexpr double most_factors = 4;
  if (exponent == 0) return like(x, 1);
  if (exponent == 0.5) return unary(UnaryOp::Sqrt, x);
  if (exponent == -0.5 || exponent == -1) return reciprocal(fixed_power(x, -exponent));
  if (exponent < 1 || exponent > most_factors || exponent != std::trunc(exponent)) {
    return binary(BinaryOp::Pow, x, like(x, exponent));
  }
  return combined(BinaryOp::Mul, Elements(static_cast<size_t>(exponent), x));
}

Tensor converted(GraphBuilder& graph, const Tensor& x, DType type) {
  // ONNX leaves a float that does not fit undefined, but its node tests wrap one to 4 bits.
  const DType through = is_nibble(type) && is_float(x.type()) ? DType::I32 : type;
  return graph.compute(x.shape(),
                       [&](const Indices& i) { return cast(type, cast(through, x(i))); });
}

std::vector<Operator> arithmetic_operators() {
  return {
      {"Abs", define_unary<UnaryOp::Abs>},
      {"Add", define_binary<BinaryOp::Add>},
      {"Ceil", define_unary<UnaryOp::Ceil>},
      {"Cos", define_unary<UnaryOp::Cos>},
      {"Div", define_binary<BinaryOp::Div>},
      {"Erf", define_unary<UnaryOp::Erf>},
      {"Exp", define_unary<UnaryOp::Exp>},
      {"Floor", define_unary<UnaryOp::Floor>},
      {"Log", define_unary<UnaryOp::Log>},
      {"Max", define_variadic<BinaryOp::Max>},
      {"Mean", define_mean},
      {"Min", define_variadic<BinaryOp::Min>},
      {"Mod", define_mod},
      {"Mul", define_binary<BinaryOp::Mul>},
      {"Neg", define_unary<UnaryOp::Neg>},
      {"Pow", define_pow},
      {"Reciprocal", define_reciprocal},
      {"Round", define_unary<UnaryOp::Round>},
      {"Sign", define_sign},
      {"Sin", define_unary<UnaryOp::Sin>},
      {"Sqrt", define_unary<UnaryOp::Sqrt>},
      {"Sub", define_binary<BinaryOp::Sub>},
      {"Sum", define_variadic<BinaryOp::Add>},
      {"Tanh", define_unary<UnaryOp::Tanh>},
  };
}

std::vector<Operator> logic_operators() {
  return {
      {"And", define_logic<BinaryOp::And>},
      {"BitShift", define_bit_shift},
      {"BitwiseAnd", define_bitwise<BinaryOp::BitAnd>},
      {"BitwiseNot", define_bitwise_not},
      {"BitwiseOr", define_bitwise<BinaryOp::BitOr>},
      {"BitwiseXor", define_bitwise<BinaryOp::BitXor>},
      {"Cast", define_cast},
      {"CastLike", define_cast_like},
      {"Equal", define_comparison<BinaryOp::Eq>},
      {"Greater", define_comparison<BinaryOp::Lt, true>},
      {"GreaterOrEqual", define_comparison<BinaryOp::Le, true>},
      {"IsInf", define_is_inf},
      {"IsNaN", define_is_nan},
      {"Less", define_comparison<BinaryOp::Lt>},
      {"LessOrEqual", define_comparison<BinaryOp::Le>},
      {"Not", define_not},
      {"Or", define_logic<BinaryOp::Or>},
      {"Where", define_where},
      {"Xor", define_logic<BinaryOp::Ne>},
  };
}

}  // namespace hone
