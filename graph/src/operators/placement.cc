// Operators that put elements in places that follow from a rule, or from a few indices.
#include "hone/ir/simplify.h"
#include "operators/indexing.h"

namespace hone {
namespace {

/// Where the difference is odd, the extra element is cropped or padded at the end.
Tensors define_center_crop_pad(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Shape sizes = extents_in(node.input(1), graph);
  const auto* listed = node.find<Ints>("axes");
  const DimOrder axes = listed != nullptr ? distinct_axes(*listed, x.rank()) : onnx_order(x.rank());
  require(sizes.size() == axes.size(), "expected {} extents, got {}", axes.size(), sizes.size());
  Shape shape = x.shape();
  for (size_t n = 0; n < axes.size(); ++n) shape[axes[n]] = sizes[n];
  return {graph.compute(shape, [&](Indices i) {
    Expr inside = boolean(true);
    for (const size_t dim : axes) {
      const Expr excess = x.dim(dim) - shape[dim];
      i[dim] = i[dim] + maximum(excess, 0) / 2 - maximum(-excess, 0) / 2;
      inside = inside && 0 <= i[dim] && i[dim] < x.dim(dim);
    }
    return select(inside, x(i), constant(x.type(), 0.0));
  })};
}

Tensors define_eye_like(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require(x.rank() == 2, "expected a matrix, got the shape {}", x.shape());
  const DType type = node.type("dtype", x.type());
  const int64_t diagonal = std::clamp(node.get<int64_t>("k", 0), -max_elements, max_elements);
  return {graph.compute(x.shape(), [&](const Indices& i) {
    return select(equal(i[1], i[0] + diagonal), constant(type, 1.0), constant(type, 0.0));
  })};
}

/// An index that is out of range turns nothing on. A negative one is so until opset 11.
Tensors define_one_hot(const Node& node, GraphBuilder& graph) {
  const Tensor& indices = node.input(0);
  const Tensor& values = node.input(2);
  require_numbers({indices});
  require_numbers({node.input(1)});
  require_shape(values, {2});
  const Expr given_depth = only_element(node.input(1));
  const Expr depth =
      extents_in(graph.compute({}, everywhere(cast(DType::I64, given_depth))), graph).front();
  const size_t axis = node.axis(-1, indices.rank() + 1);
  const Shape shape =
      concat(concat(slice(indices.shape(), 0, axis), {depth}), slice(indices.shape(), axis));
  const bool wraps = node.opset() >= 11 && !is_unsigned(indices.type());
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr index = cast(DType::I64, indices(concat(slice(i, 0, axis), slice(i, axis + 1))));
    const Expr is_on = equal(index, cast(DType::I64, i[axis])) ||
                       (boolean(wraps) && equal(index, cast(DType::I64, i[axis] - depth)));
    return select(is_on, values(1), values(0));
  })};
}

Tensors define_reverse_sequence(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& lengths = node.input(1);
  const size_t batch = node.flag("batch_axis", true) ? 1 : 0;
  const size_t time = node.flag("time_axis") ? 1 : 0;
  require(batch != time, "its batch_axis and time_axis are both {}", time);
  require(x.rank() >= 2, "expected at least two dimensions, got the shape {}", x.shape());
  require_indices(lengths);
  require_shape(lengths, {x.dim(batch)});
  return {graph.compute(x.shape(), [&](const Indices& i) {
    const Expr given = cast(DType::Index, lengths(i[batch]));
    const Expr length = binary(BinaryOp::Checked, given, x.dim(time) + 1);
    const Expr mirrored = binary(BinaryOp::Checked, given - 1 - i[time], x.dim(time));
    return select(i[time] < length, checked_load(x, with(i, time, mirrored)), x(i));
  })};
}

/// `cache`, with `news` along `axis` at `position(batch, token)`, where a batch's tokens follow one
/// another and may wrap. The formula says which stretch changes, so that a step need touch no more.
Tensor with_stretch_replaced(GraphBuilder& graph, const Tensor& cache, const Tensor& news,
                             size_t axis, const Formula& position) {
  const Expr& room = cache.dim(axis);
  const auto extreme = [&](Reducer reducer) {
    return graph.reduce(
        {}, reducer, {cache.dim(0), news.dim(axis)},
        [&](const Indices&, const Indices& k) { return cast(DType::I64, position(k)); });
  };
  const Tensor lowest = extreme(Reducer::Min);
  const Tensor highest = extreme(Reducer::Max);
  // With nothing to write, the stretch is empty.
  const Tensor first =
      graph.compute({}, [&](const Indices&) { return minimum(lowest(), cast(DType::I64, room)); });
  const Tensor beyond = graph.compute(
      {}, [&](const Indices&) { return maximum(highest() + cast(DType::I64, 1), first()); });
  const Expr begin = graph.control().read_count(first, room);
  const Expr end = graph.control().read_count(beyond, room);
  graph.assumptions().assume_at_most(begin, end);
  return graph.compute(cache.shape(), [&](const Indices& i) {
    const Expr offset = i[axis] - position({i[0], 0});
    const Expr token = select(offset < 0, offset + room, offset);
    const Expr value = select(token < news.dim(axis), news(with(i, axis, token)), cache(i));
    return select(i[axis] < begin, cache(i), select(i[axis] < end, value, cache(i)));
  });
}

Tensors define_tensor_scatter(const Node& node, GraphBuilder& graph) {
  const Tensor& cache = node.input(0);
  const Tensor& news = node.input(1);
  require_same_type({cache, news});
  const size_t axis = node.axis(-2, cache.rank());
  require(axis != 0, "its axis must not be that of the batch");
  require(news.rank() == cache.rank(), "an update of shape {} does not fit the shape {}",
          news.shape(), cache.shape());
  require_shape(news, with(cache.shape(), axis, news.dim(axis)));
  const Expr& room = cache.dim(axis);
  graph.assumptions().assume_at_most(news.dim(axis), room);
  if (node.has_input(2)) {
    require_indices(node.input(2));
    require_shape(node.input(2), {cache.dim(0)});
  }
  const bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  if (is_empty(news.shape())) return {cache};
  const Formula position = [&](const Indices& batch_and_token) {
    const Expr start =
        node.has_input(2) ? cast(DType::Index, node.input(2)(batch_and_token[0])) : 0;
    const Expr& token = batch_and_token[1];
    return wraps ? (start % room + token) % room : binary(BinaryOp::Checked, start + token, room);
  };
  if (graph.is_input(cache) && node.has_input(2))
    return {with_stretch_replaced(graph, cache, news, axis, position)};
  const auto write = [&](const Indices& i, const Indices& k) {
    return Write{with(i, axis, position({i[0], k[0]})), news(with(i, axis, k[0]))};
  };
  return {graph.update(cache.shape(), cache, Reducer::Last, {news.dim(axis)}, write)};
}

}  // namespace

std::vector<Operator> placement_operators() {
  return {
      {"CenterCropPad", define_center_crop_pad},
      {"EyeLike", define_eye_like},
      {"OneHot", define_one_hot},
      {"ReverseSequence", define_reverse_sequence},
      {"TensorScatter", define_tensor_scatter},
  };
}

}  // namespace hone
