// Operators that compute nothing: they name, rearrange or supply elements.
#include "operators/views.h"

#include <algorithm>

#include "hone/ir/simplify.h"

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

/// The sizes of two shapes, without the extents that they share: symbols divide badly.
std::pair<Expr, Expr> unshared_sizes(Shape a, const Shape& b) {
  Shape rest;
  for (const Expr& extent : b) {
    if (const auto same = std::ranges::find(a, extent); same != a.end()) {
      a.erase(same);
    } else {
      rest.push_back(extent);
    }
  }
  return {element_count(a), element_count(rest)};
}

/// For a shape whose entries come from values, so that any of them may turn out to be 0 or -1.
Shape computed_shape(const Tensor& x, Shape shape, bool allows_zero, Assumptions& assumptions) {
  Expr known = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!allows_zero && dim < x.rank())
      shape[dim] = simplify(select(equal(shape[dim], 0), x.dim(dim), shape[dim]));
    known = known * select(equal(shape[dim], -1), 1, shape[dim]);
  }
  const Expr inferred = assumptions.named(element_count(x.shape()) / maximum(known, 1));
  for (Expr& extent : shape)
    extent = assumptions.as_extent(select(equal(extent, -1), inferred, extent));
  return shape;
}

Tensors define_reshape(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  Assumptions& assumptions = graph.assumptions();
  Shape shape = extents_in(node.input(1), graph);
  const bool allows_zero = node.flag("allowzero");
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim].as_int() != 0 || allows_zero) continue;
    require(dim < x.rank(), "cannot copy extent {} from the shape {}", dim, x.shape());
    shape[dim] = x.dim(dim);
  }
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const Expr& extent = shape[dim];
    if (extent.as_int() || (dim < x.rank() && extent == x.dim(dim))) continue;
    const bool copies_zero = !allows_zero && dim < x.rank();
    if (assumptions.is_from_shapes(extent)) {
      assumptions.assume_at_most(0, extent);
      if (copies_zero) assumptions.assume_at_most(minimum(x.dim(dim), 1), extent);
    } else if (uses_values(extent) ||
               !assumptions.prefer_at_most(copies_zero ? minimum(x.dim(dim), 1) : 0, extent)) {
      return {reshaped(graph, x, computed_shape(x, shape, allows_zero, assumptions))};
    }
  }
  if (const auto inferred = std::ranges::find(shape, Expr(-1)); inferred != shape.end()) {
    Shape known = shape;
    std::erase(known, Expr(-1));
    require(known.size() + 1 == shape.size() && !is_empty(known),
            "cannot infer an extent of the shape {}", shape);
    check_shape(known);
    const auto [whole, part] = unshared_sizes(x.shape(), known);
    assumptions.assume_at_most(1, part);
    *inferred = simplify(whole / part);
  }
  return {reshaped(graph, x, shape)};
}

Tensors define_flatten(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const auto axis = node.get<int64_t>("axis", 1);
  const size_t cut = axis == std::ssize(x.shape()) ? x.rank() : checked_axis(axis, x.rank());
  return {reshaped(
      graph, x, {element_count(slice(x.shape(), 0, cut)), element_count(slice(x.shape(), cut))})};
}

std::vector<bool> marked(const Ints& axes, size_t rank) {
  std::vector<bool> marks(rank);
  for (const int64_t given : axes) {
    const size_t axis = checked_axis(given, rank);
    require(!marks[axis], "axis {} is listed twice", axis);
    marks[axis] = true;
  }
  return marks;
}

/// `tensor`, which must have one element. That may be so at some sizes only, as in x[-1:].
Tensor as_single(const Tensor& tensor, GraphBuilder& graph) {
  const Expr count = simplify(element_count(tensor.shape()));
  if (is_unit(count)) return tensor;
  require(!can_prove(not_equal(count, 1)), "expected one value in '{}', got the shape {}",
          tensor.name(), tensor.shape());
  graph.assumptions().assume_equal(count, 1);
  return graph.compute({}, everywhere(tensor(Indices(tensor.rank(), 0))));
}

/// Whether a Squeeze that lists no axes keeps `extent`. Each answer gives another rank.
bool is_kept(const Expr& extent, Assumptions& assumptions) {
  const Expr is_not_unit = not_equal(extent, 1);
  if (const auto answer = assumptions.choose(is_not_unit, /*is_needed=*/true)) return *answer;
  assumptions.assume(is_not_unit,
                     fmt::format("{} not to be 1, which would change its rank", extent));
  return true;
}

Tensors define_squeeze(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const std::optional<Ints> axes = moved_axes(node, 13, 1, graph);
  const std::vector<bool> dropped = marked(axes.value_or(Ints{}), x.rank());
  Shape shape;
  for (size_t dim = 0; dim < x.rank(); ++dim) {
    const Expr& extent = x.dim(dim);
    if (dropped[dim]) {
      require(!can_prove(not_equal(extent, 1)), "cannot squeeze axis {} of {}", dim, x.shape());
      graph.assumptions().assume_equal(extent, 1);
    } else if (axes || is_kept(extent, graph.assumptions())) {
      shape.push_back(extent);
    }
  }
  return {reshaped(graph, x, shape)};
}

Tensors define_unsqueeze(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const std::optional<Ints> axes = moved_axes(node, 13, 1, graph);
  if (!axes) fail<Refusal>("its axes are missing");
  Shape shape;
  size_t next = 0;
  for (const bool added : marked(*axes, x.rank() + axes->size())) {
    shape.push_back(added ? 1 : x.dim(next++));
  }
  return {reshaped(graph, x, shape)};
}

Tensors define_expand(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Shape wanted = extents_in(node.input(1), graph);
  Shape shape = concat(Shape(std::max(x.rank(), wanted.size()) - x.rank(), 1), x.shape());
  std::vector<bool> is_stretched(shape.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const size_t dim = shape.size() - wanted.size() + i;
    const Expr size = graph.assumptions().as_extent(wanted[i]);
    if (is_unit(size)) continue;
    require(is_unit(shape[dim]) || !shape[dim].as_int() || !size.as_int() || shape[dim] == size,
            "the shapes {} and {} do not broadcast", x.shape(), wanted);
    const auto [extent, are_equal] = is_unit(shape[dim])
                                         ? Broadcast{size, true}
                                         : graph.assumptions().broadcast(shape[dim], size);
    shape[dim] = extent;
    is_stretched[dim] = !are_equal;
  }
  return {graph.compute(shape, [&](Indices i) {
    for (size_t dim = 0; dim < i.size(); ++dim) {
      if (is_stretched[dim]) i[dim] = stretched_index(i[dim], x.dim(dim + x.rank() - i.size()));
    }
    return broadcast_load(x, i);
  })};
}

Tensors define_tile(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  Shape shape = extents_in(node.input(1), graph);
  require(shape.size() == x.rank(), "it has {} repeats for rank {}", shape.size(), x.rank());
  check_shape(shape);
  for (size_t dim = 0; dim < x.rank(); ++dim)
    shape[dim] = graph.assumptions().as_extent(shape[dim]) * x.dim(dim);
  return {graph.compute(shape, [&](Indices i) {
    for (size_t dim = 0; dim < x.rank(); ++dim) i[dim] = i[dim] % x.dim(dim);
    return x(i);
  })};
}

int64_t block_size(const Node& node) {
  constexpr int64_t largest = int64_t{1} << 20;
  const auto block = node.get<int64_t>("blocksize", 0);
  require(1 <= block && block <= largest, "its blocksize must be from 1 to {}", largest);
  require(node.input(0).rank() == 4, "expected rank 4, got the shape {}", node.input(0).shape());
  return block;
}

Expr exact_quotient(GraphBuilder& graph, const Expr& extent, int64_t divisor) {
  require(!can_prove(0 < extent % divisor), "the extent {} is not a multiple of {}", extent,
          divisor);
  graph.assumptions().assume_equal(simplify(extent % divisor), 0);
  return simplify(extent / divisor);
}

/// The channels are [row, column, depth] in mode DCR, and [depth, row, column] in mode CRD.
bool is_depth_first(const Node& node) { return node.choice("mode", {"DCR", "CRD"}) == "CRD"; }

Tensors define_depth_to_space(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const int64_t block = block_size(node);
  const Expr depth = exact_quotient(graph, x.dim(1), block * block);
  const Shape shape{x.dim(0), depth, x.dim(2) * block, x.dim(3) * block};
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr cell = i[2] % block * block + i[3] % block;
    const Expr channel = is_depth_first(node) ? i[1] * block * block + cell : cell * depth + i[1];
    return x(i[0], channel, i[2] / block, i[3] / block);
  })};
}

Tensors define_space_to_depth(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const int64_t block = block_size(node);
  const int64_t cells = block * block;
  const Shape shape{x.dim(0), x.dim(1) * cells, exact_quotient(graph, x.dim(2), block),
                    exact_quotient(graph, x.dim(3), block)};
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr cell = is_depth_first(node) ? i[1] % cells : i[1] / x.dim(1);
    const Expr channel = is_depth_first(node) ? i[1] / cells : i[1] % x.dim(1);
    return x(i[0], channel, i[2] * block + cell / block, i[3] * block + cell % block);
  })};
}

/// Drops nothing. The mask had the input's type until opset 10.
Tensors define_dropout(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  node.ignore(node.opset() < 12 ? "ratio" : "seed");
  node.ignore_input(1);  // the ratio
  const auto is_zero = [&](size_t position) {
    return cast(DType::Bool, scalar_in(node.input(position), graph)).as_int() == 0;
  };
  require(!node.has_input(2) || is_zero(2) || (node.has_input(1) && is_zero(1)),
          "training mode is not supported, since it is random");
  Expr kept = constant(node.opset() >= 10 ? DType::Bool : x.type(), int64_t{1});
  return {x, graph.compute(x.shape(), [&](const Indices& /*i*/) { return kept; })};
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
  const auto* list = one != nullptr ? nullptr : node.find<std::vector<Value>>(name + "s");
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

Tensor reshaped(GraphBuilder& graph, const Tensor& x, const Shape& shape) {
  check_shape(shape);
  const bool empty = is_empty(shape) || is_empty(x.shape());
  const auto [from, to] = empty ? std::pair(element_count(x.shape()), element_count(shape))
                                : unshared_sizes(x.shape(), shape);
  require(!can_prove(not_equal(from, to)), "cannot reshape {} to {}", x.shape(), shape);
  graph.assumptions().assume_equal(from, to);
  return graph.compute(shape, [&](const Indices& i) {
    return x(empty ? Indices(x.rank(), 0) : reshaped_indices(i, shape, x.shape()));
  });
}

Tensor unsqueezed(GraphBuilder& graph, const Tensor& x, size_t axis) {
  return reshaped(graph, x, concat(concat(slice(x.shape(), 0, axis), {1}), slice(x.shape(), axis)));
}

Tensor squeezed(GraphBuilder& graph, const Tensor& x, size_t axis) {
  return reshaped(graph, x, concat(slice(x.shape(), 0, axis), slice(x.shape(), axis + 1)));
}

Expr scalar_in(const Tensor& tensor, GraphBuilder& graph) {
  return graph.elements_of(as_single(tensor, graph)).front();
}

Expr size_in(const Tensor& tensor, GraphBuilder& graph) {
  return graph.sizes_in(as_single(tensor, graph)).front();
}

std::vector<Operator> view_operators() {
  return {
      {"Constant", define_constant},   {"DepthToSpace", define_depth_to_space},
      {"Dropout", define_dropout},     {"Expand", define_expand},
      {"Flatten", define_flatten},     {"Identity", define_identity},
      {"Reshape", define_reshape},     {"SpaceToDepth", define_space_to_depth},
      {"Squeeze", define_squeeze},     {"Tile", define_tile},
      {"Transpose", define_transpose}, {"Unsqueeze", define_unsqueeze},
  };
}

}  // namespace hone
