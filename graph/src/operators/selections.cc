// Operators that pick elements by their values. The runtime finds the positions, on the CPU, and
// formulas do the rest.
#include <algorithm>
#include <cmath>

#include "operators/elementwise.h"
#include "operators/indexing.h"
#include "operators/views.h"

namespace hone {
namespace {

/// A position that the runtime found. It is checked for the sake of tuning, which makes some up.
Expr found_position(const Expr& position, const Expr& extent) {
  return binary(BinaryOp::Checked, cast(DType::Index, position), extent);
}

Tensors define_non_zero(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  const auto [positions, count] = graph.control().find_true(converted(graph, x, DType::Bool));
  return {graph.compute({shape.size(), count}, [&, positions = positions](const Indices& i) {
    if (is_empty(shape)) return cast(DType::I64, 0);
    return cast(DType::I64,
                element_at(i[0], unflatten(cast(DType::Index, positions(i[1])), shape)));
  })};
}

/// Flags beyond the end of the axis select nothing.
Tensors define_compress(const Node& node, GraphBuilder& graph) {
  const bool is_flat = node.find<int64_t>("axis") == nullptr;
  const Tensor x = is_flat ? reshaped(graph, node.input(0), {element_count(node.input(0).shape())})
                           : node.input(0);
  const size_t axis = node.axis(0, x.rank());
  const Tensor& flags = node.input(1);
  require(flags.type() == DType::Bool && flags.rank() == 1, "expected a list of Booleans, got {}{}",
          flags.type(), flags.shape());
  const Expr length = graph.assumptions().decided(minimum(flags.dim(0), x.dim(axis)));
  const ControlBuilder::Found found = graph.control().find_true(graph.compute({length}, flags));
  return {graph.compute(with(x.shape(), axis, found.count), [&](const Indices& i) {
    return x(with(i, axis, found_position(found.positions(i[axis]), x.dim(axis))));
  })};
}

/// A number of a type that the runtime sorts, in the same order as `value`.
Expr sort_key(const Expr& value) {
  if (is_float(value.type())) return widen(value);
  const Expr key = cast(DType::I64, value);
  return value.type() == DType::U64 ? binary(BinaryOp::BitXor, key, cast(DType::I64, INT64_MIN))
                                    : key;
}

/// k was an attribute until opset 10.
Tensors define_top_k(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  const size_t axis = node.axis(-1, x.rank());
  const Expr& length = x.dim(axis);
  const Expr k = graph.assumptions().as_extent(node.opset() < 10 ? Expr(node.get<int64_t>("k", -1))
                                                                 : size_in(node.input(1), graph));
  graph.assumptions().assume_at_most(0, k);
  graph.assumptions().assume_at_most(k, length);
  const bool largest = node.opset() < 11 || node.flag("largest", true);
  if (node.opset() >= 11) node.ignore("sorted");  // any order will do otherwise

  const auto without_axis = [&](const Indices& i) {
    return concat(slice(i, 0, axis), slice(i, axis + 1));
  };
  const Shape rows = without_axis(x.shape());
  const Tensor keys = graph.compute(concat(rows, {length}), [&](Indices i) {
    std::rotate(i.begin() + static_cast<ptrdiff_t>(axis), i.end() - 1, i.end());
    return sort_key(x(i));
  });
  const Tensor positions = graph.control().on_host(
      program::Operation::TopK, {keys}, {element_count(rows), length, k, largest ? 1 : 0},
      {{node.name(), DType::I64, concat(rows, {k})}})[0];
  const auto position = [&](const Indices& i) {
    return positions(concat(without_axis(i), {i[axis]}));
  };
  const Shape shape = with(x.shape(), axis, k);
  return {graph.compute(shape,
                        [&](const Indices& i) {
                          return x(with(i, axis, found_position(position(i), length)));
                        }),
          graph.compute(shape, position)};
}

/// The boxes as (least, least, greatest, greatest) coordinates.
Tensor ordered_corners(const Node& node, GraphBuilder& graph) {
  const Tensor& boxes = node.input(0);
  const bool is_centred = node.flag("center_point_box");
  return graph.compute(boxes.shape(), [&](const Indices& i) {
    const auto corner = [&](int first, bool is_least) {
      const Expr a = boxes(i[0], i[1], first);
      const Expr b = boxes(i[0], i[1], first + 2);
      if (is_centred) return is_least ? a - b / like(b, 2) : a + b / like(b, 2);
      return is_least ? minimum(a, b) : maximum(a, b);
    };
    return element_at(i[2], {corner(0, true), corner(1, true), corner(0, false), corner(1, false)});
  });
}

Tensors define_non_max_suppression(const Node& node, GraphBuilder& graph) {
  const Tensor& scores = node.input(1);
  require_same_type({scores, node.input(0)});
  require(scores.type() == DType::F32 && scores.rank() == 3,
          "expected scores of f32[images, classes, boxes], got {}{}", scores.type(),
          scores.shape());
  const Expr& boxes = scores.dim(2);
  require_shape(node.input(0), {scores.dim(0), boxes, 4});
  const auto is_given = [&](size_t position) {
    return node.has_input(position) && !is_empty(node.input(position).shape());
  };
  const auto threshold = [&](size_t position, double otherwise) {
    if (!is_given(position)) return graph.compute({}, everywhere(constant(DType::F32, otherwise)));
    require_same_type({scores, node.input(position)});
    return graph.compute({}, everywhere(only_element(node.input(position))));
  };
  const Expr asked = is_given(2) ? size_in(node.input(2), graph) : 0;
  const Expr most = graph.assumptions().as_extent(
      graph.assumptions().knows_at_most(boxes, asked) ? boxes : minimum(maximum(asked, 0), boxes));

  const Expr room = simplify(scores.dim(0) * scores.dim(1) * most);
  const Tensors found = graph.control().on_host(
      program::Operation::Suppress,
      {ordered_corners(node, graph), scores, threshold(3, 0), threshold(4, NAN)},
      concat(scores.shape(), {most}),
      {{node.name(), DType::I64, {room, 3}}, {node.name(), DType::I64}});
  return {graph.compute({graph.control().read_count(found[1], room), 3}, found[0])};
}

}  // namespace

std::vector<Operator> selection_operators() {
  return {
      {"Compress", define_compress},
      {"NonMaxSuppression", define_non_max_suppression},
      {"NonZero", define_non_zero},
      {"TopK", define_top_k},
  };
}

}  // namespace hone
