// Random numbers. The runtime draws them, and formulas scale them.
#include <bit>

#include "hone/ir/sha256.h"
#include "operators/operator.h"

namespace hone {
namespace {

using program::Operation;

/// `shift + scale * r`, for standard random numbers `r`.
Tensor drawn(const Node& node, GraphBuilder& graph, Operation distribution,
             const TensorInfo& like_this, double scale, double shift) {
  const DType type = node.type("dtype", like_this.type);
  require(is_float(type), "it can only draw floats, not {}", type);
  // Nodes without a seed draw from streams of their own.
  const auto* seed = node.find<double>("seed");
  const int64_t stream = seed != nullptr
                             ? std::bit_cast<int32_t>(static_cast<float>(*seed))
                             : std::stoll(sha256(node.name()).substr(0, 12), nullptr, 16);
  const Shape& shape = like_this.shape;
  const Tensor standard = graph.control().on_host(
      distribution, {}, {element_count(shape), stream, seed != nullptr ? 1 : 0},
      {{node.name(), DType::F32, shape}})[0];
  return graph.compute(shape, [&](const Indices& i) {
    const Expr r = cast(widen(type), standard(i));
    return cast(type, like(r, shift) + like(r, scale) * r);
  });
}

TensorInfo from_attribute(const Node& node) {
  const auto* extents = node.find<Ints>("shape");
  if (extents == nullptr) fail<Refusal>("its attribute 'shape' is missing");
  return {"", DType::F32, Shape(extents->begin(), extents->end())};
}

TensorInfo from_input(const Node& node) {
  return {"", node.input(0).type(), node.input(0).shape()};
}

template <TensorInfo (*Result)(const Node&)>
Tensors define_normal(const Node& node, GraphBuilder& graph) {
  return {drawn(node, graph, Operation::Normal, Result(node), node.get("scale", 1.0),
                node.get("mean", 0.0))};
}

template <TensorInfo (*Result)(const Node&)>
Tensors define_uniform(const Node& node, GraphBuilder& graph) {
  const double low = node.get("low", 0.0);
  return {drawn(node, graph, Operation::Uniform, Result(node), node.get("high", 1.0) - low, low)};
}

}  // namespace

std::vector<Operator> random_operators() {
  return {
      {"RandomNormal", define_normal<from_attribute>},
      {"RandomNormalLike", define_normal<from_input>},
      {"RandomUniform", define_uniform<from_attribute>},
      {"RandomUniformLike", define_uniform<from_input>},
  };
}

}  // namespace hone
