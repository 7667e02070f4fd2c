// Operators that reduce whole axes.
#include "operators/reductions.h"

#include <algorithm>
#include <cmath>

#include "operators/elementary.h"
#include "operators/elementwise.h"
#include "operators/wide_integers.h"

namespace hone {

Rows::Rows(const Shape& shape, size_t begin, size_t end, bool keep)
    : Rows(shape, std::vector<bool>(shape.size()), keep) {
  for (size_t dim = begin; dim < std::min(end, shape.size()); ++dim) reduced_[dim] = true;
}

Shape Rows::result_shape() const {
  Shape shape;
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (!reduced_[dim] || keep_) shape.push_back(reduced_[dim] ? 1 : shape_[dim]);
  }
  return shape;
}

Expr Rows::length() const {
  Expr count = 1;
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (reduced_[dim]) count = count * shape_[dim];
  }
  return count;
}

Indices Rows::row_of(const Indices& i) const {
  Indices row;
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (!reduced_[dim] || keep_) row.push_back(reduced_[dim] ? 0 : i[dim]);
  }
  return row;
}

Tensor Rows::reduce(GraphBuilder& graph, Reducer reducer, const Formula& element) const {
  Shape extents;
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (reduced_[dim]) extents.push_back(shape_[dim]);
  }
  return graph.reduce(result_shape(), reducer, extents, [&](const Indices& i, const Indices& k) {
    Indices indices;
    auto next_i = i.begin();
    auto next_k = k.begin();
    for (const bool reduced : reduced_) {
      indices.push_back(reduced ? *next_k++ : *next_i);
      if (!reduced || keep_) ++next_i;
    }
    return element(indices);
  });
}

Tensor Rows::mean(GraphBuilder& graph, const Formula& element) const {
  Tensor sum = reduce(graph, Reducer::Sum, element);
  if (is_unit(length())) return sum;
  return graph.compute(sum.shape(),
                       [&](const Indices& i) { return sum(i) / cast(sum.type(), length()); });
}

namespace {

/// The rows of a Reduce operator, whose axes moved from an attribute to an input in opset `moved`.
Rows rows_of(const Node& node, GraphBuilder& graph, int64_t moved) {
  const Tensor& x = node.input(0);
  const Ints listed = moved_axes(node, moved, 1, graph).value_or(Ints{});
  std::vector<bool> reduced(x.rank(), !node.flag("noop_with_empty_axes") && listed.empty());
  for (const int64_t axis : listed) reduced[checked_axis(axis, x.rank())] = true;
  return {x.shape(), reduced, node.flag("keepdims", true)};
}

Expr unchanged(const Expr& x) { return x; }
Expr logarithm(const Expr& x) { return unary(UnaryOp::Log, x); }

/// Reduces the rows of `x` to a tensor of its own type.
using Statistic = Tensor (*)(GraphBuilder& graph, const Rows& rows, const Tensor& x);

/// `finish(reducer over each row of term(x))`
template <Reducer reducer, auto term = unchanged, auto finish = unchanged>
Tensor folded(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  if (reducer != Reducer::Min && reducer != Reducer::Max) require_numbers({x});
  const Tensor total =
      rows.reduce(graph, reducer, [&](const Indices& i) { return term(widen(x(i))); });
  return graph.compute(total.shape(),
                       [&](const Indices& i) { return cast(x.type(), finish(total(i))); });
}

Tensor float_mean(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  return converted(graph, rows.mean(graph, widened(x)), x.type());
}

/// Each row is shifted by its maximum, if that is finite, so that no exponential overflows.
Tensor float_log_sum_exp(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  const Tensor most = rows.reduce(graph, Reducer::Max, widened(x));
  const Tensor shift = graph.compute(most.shape(), [&](const Indices& i) {
    return select(magnitude(most(i)) < like(most(i), HUGE_VAL), most(i), like(most(i), 0));
  });
  const Tensor sum = rows.reduce(graph, Reducer::Sum, [&](const Indices& i) {
    return unary(UnaryOp::Exp, widen(x(i)) - shift(rows.row_of(i)));
  });
  return graph.compute(
      sum.shape(), [&](const Indices& i) { return cast(x.type(), logarithm(sum(i)) + shift(i)); });
}

template <Statistic statistic, int64_t axes_moved = 18>
Tensors define_reduce(const Node& node, GraphBuilder& graph) {
  return {statistic(graph, rows_of(node, graph, axes_moved), node.input(0))};
}

/// For a statistic that would be wrong if a sum of integers wrapped on the way to it.
template <Statistic of_floats, Statistic of_integers>
Tensor by_type(GraphBuilder& graph, const Rows& rows, const Tensor& x) {
  require_numbers({x});
  return (is_float(x.type()) ? of_floats : of_integers)(graph, rows, x);
}

/// Finds each row's extreme, then where it lies. NaN is more extreme than any number.
template <Reducer reducer>
Tensors define_arg(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  const size_t axis = node.axis(0, x.rank());
  require(!is_empty({x.dim(axis)}), "axis {} of the shape {} is empty", axis, x.shape());
  const Rows rows(x.shape(), axis, axis + 1, node.flag("keepdims", true));
  const Tensor extreme = rows.reduce(graph, reducer, widened(x));
  const bool last = node.flag("select_last_index");
  return {rows.reduce(graph, last ? Reducer::Max : Reducer::Min, [&](const Indices& i) {
    const Expr value = widen(x(i));
    const Expr found = equal(value, extreme(rows.row_of(i))) || is_nan(value);
    return select(found, cast(DType::I64, i[axis]), cast(DType::I64, last ? 0 : x.dim(axis) - 1));
  })};
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {
      {"ArgMax", define_arg<Reducer::Max>},
      {"ArgMin", define_arg<Reducer::Min>},
      {"ReduceL1", define_reduce<folded<Reducer::Sum, magnitude>>},
      {"ReduceL2", define_reduce<by_type<folded<Reducer::Sum, square, root>, integer_norm>>},
      {"ReduceLogSum",
       define_reduce<by_type<folded<Reducer::Sum, unchanged, logarithm>, integer_log_sum>>},
      {"ReduceLogSumExp", define_reduce<by_type<float_log_sum_exp, integer_log_sum_exp>>},
      {"ReduceMax", define_reduce<folded<Reducer::Max>>},
      {"ReduceMean", define_reduce<by_type<float_mean, integer_mean>>},
      {"ReduceMin", define_reduce<folded<Reducer::Min>>},
      {"ReduceProd", define_reduce<folded<Reducer::Product>>},
      {"ReduceSum", define_reduce<folded<Reducer::Sum>, 13>},
      {"ReduceSumSquare", define_reduce<folded<Reducer::Sum, square>>},
  };
}

}  // namespace hone
