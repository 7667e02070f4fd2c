// Operators that compute nothing: they name, rearrange or supply elements.
#include <algorithm>

#include "hone/ir/simplify.h"
#include "operators/operator.h"

namespace hone {
namespace {

/// The indices in `from` of the element at `indices` in `to`. Runs of dimensions with equal sizes
/// are converted apart, so that only dimensions that are merged cost a division.
Indices reshaped_indices(const Indices& indices, const Shape& to, const Shape& from) {
  Indices result;
  size_t to_begin = 0;
  for (size_t from_end = 1; from_end <= from.size(); ++from_end) {
    const Shape run = slice(from, result.size(), from_end);
    for (size_t to_end = to_begin; to_end <= to.size(); ++to_end) {
      const Shape to_run = slice(to, to_begin, to_end);
      const bool is_last = from_end == from.size() && to_end == to.size();
      if (!is_last && !provably_equal(element_count(run), element_count(to_run))) continue;
      result = concat(result, unflatten(flatten(slice(indices, to_begin, to_end), to_run), run));
      to_begin = to_end;
      break;
    }
  }
  return result;
}

Tensor reshape(GraphBuilder& graph, const Tensor& x, const Shape& shape) {
  check_shape(shape);
  require(provably_equal(element_count(x.shape()), element_count(shape)), "cannot reshape {} to {}",
          x.shape(), shape);
  return graph.compute(shape, [&](const Indices& i) {
    return x(is_empty(shape) ? Indices(x.rank(), 0) : reshaped_indices(i, shape, x.shape()));
  });
}

/// The extent that makes `known` as large as `whole`, if there is one. Equal factors cancel first,
/// so that symbols need not be divided.
Expr missing_extent(Shape whole, const Shape& known) {
  Expr divisor = 1;
  for (const Expr& extent : known) {
    if (const auto same = std::ranges::find(whole, extent); same != whole.end()) {
      whole.erase(same);
    } else {
      divisor = divisor * extent;
    }
  }
  return simplify(element_count(whole) / divisor);
}

Tensors define_reshape(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  Shape shape = extents_in(node.input(1), graph);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim].as_int() != 0 || node.flag("allowzero")) continue;
    require(dim < x.rank(), "cannot copy extent {} from the shape {}", dim, x.shape());
    shape[dim] = x.dim(dim);
  }
  if (const auto inferred = std::ranges::find(shape, Expr(-1)); inferred != shape.end()) {
    Shape known = shape;
    std::erase(known, Expr(-1));
    require(known.size() + 1 == shape.size() && !is_empty(known),
            "cannot infer an extent of the shape {}", shape);
    check_shape(known);
    *inferred = missing_extent(x.shape(), known);
  }
  return {reshape(graph, x, shape)};
}

Tensors define_flatten(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const auto axis = node.get<int64_t>("axis", 1);
  const size_t cut = axis == std::ssize(x.shape()) ? x.rank() : checked_axis(axis, x.rank());
  return {reshape(graph, x,
                  {element_count(slice(x.shape(), 0, cut)), element_count(slice(x.shape(), cut))})};
}

Tensors define_transpose(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  DimOrder order = onnx_order(x.rank());
  std::ranges::reverse(order);
  if (const auto* given = node.find<Ints>("perm")) {
    order.clear();
    for (const int64_t axis : *given) order.push_back(checked_axis(axis, x.rank()));
    require(std::ranges::is_permutation(order, onnx_order(x.rank())),
            "its perm is not a permutation of {} axes", x.rank());
  }
  return {graph.compute(permuted(x.shape(), order), [&](const Indices& i) {
    Indices indices(x.rank());
    for (size_t dim = 0; dim < order.size(); ++dim) indices[order[dim]] = i[dim];
    return x(indices);
  })};
}

Tensors define_identity(const Node& node, GraphBuilder& /*graph*/) { return {node.input(0)}; }

/// The constant in attribute `name`, which holds one value, or in its plural, which holds a list.
template <class Value>
std::optional<SourceConstant> literal(const Node& node, const std::string& name, DType type) {
  const auto* one = node.find<Value>(name);
  const auto* list = node.find<std::vector<Value>>(name + "s");
  if (one == nullptr && list == nullptr) return std::nullopt;
  Array array = Array::zeros(type, one != nullptr ? Ints{} : Ints{std::ssize(*list)});
  for (int64_t i = 0; i < array.size(); ++i) {
    array.set(i, one != nullptr ? *one : (*list)[static_cast<size_t>(i)]);
  }
  return SourceConstant{{node.name(), type, Shape(array.shape.begin(), array.shape.end())},
                        [array] { return array; }};
}

Tensors define_constant(const Node& node, GraphBuilder& graph) {
  if (const auto* tensor = node.find<SourceConstant>("value")) return {graph.source(*tensor)};
  if (auto ints = literal<int64_t>(node, "value_int", DType::I64)) return {graph.source(*ints)};
  if (auto reals = literal<double>(node, "value_float", DType::F32)) return {graph.source(*reals)};
  fail<Refusal>("only dense tensors of numbers are supported");
}

}  // namespace

std::vector<Operator> view_operators() {
  return {
      {"Constant", 0, define_constant},   {"Flatten", 1, define_flatten},
      {"Identity", 1, define_identity},   {"Reshape", 2, define_reshape},
      {"Transpose", 1, define_transpose},
  };
}

}  // namespace hone
