// Operators that give a running total along an axis.
#include <cmath>

#include "operators/elementary.h"
#include "operators/operator.h"

namespace hone {
namespace {

/// An associative way to take one more term into a total.
struct Accumulation {
  Expr (*combine)(const Expr& total, const Expr& term);
  double identity;
  /// How often a long axis of floats is cut into blocks. Three cuts leave 256 elements of 2^32.
  int cuts;
};

Expr log_add_exp(const Expr& a, const Expr& b) {
  // Equal infinities have no difference.
  const Expr gap = select(equal(a, b), like(a, 0), -unary(UnaryOp::Abs, a - b));
  return maximum(a, b) + log_one_plus(unary(UnaryOp::Exp, gap));
}

constexpr Accumulation sums{[](const Expr& a, const Expr& b) { return a + b; }, 0, 3};
constexpr Accumulation log_sums{log_add_exp, -HUGE_VAL, 3};
/// Never cut, since the product of a block may overflow where no running product does.
constexpr Accumulation products{[](const Expr& a, const Expr& b) { return a * b; }, 1, 0};

/// The totals of `term` along `axis` up to each element.
Tensor prefix_totals(GraphBuilder& graph, const Accumulation& how, const Shape& shape, size_t axis,
                     DType type, const Formula& term) {
  return graph.scan(shape, axis, type, [&](const Indices& i, const Expr& before) {
    const Expr total = how.combine(before, term(i));
    return how.identity == 0 ? total : select(i[axis] > 0, total, term(i));
  });
}

/// Reads the same for the widened elements of `x`. A long axis is cut into blocks, which threads
/// can share, and in which floats cannot drift far. So are the blocks' totals, for `cuts` levels.
Formula running_total(GraphBuilder& graph, const Accumulation& how, const Tensor& x, size_t axis,
                      int cuts) {
  constexpr int block = 256;
  const DType type = widen(x.type());
  const Expr& length = x.dim(axis);
  const Expr nothing = constant(type, how.identity);
  if (cuts == 0 || length.range().max <= block)
    return widened(prefix_totals(graph, how, x.shape(), axis, type, widened(x)));

  const auto in_block = [axis](const Indices& i, const Expr& which, const Expr& within) {
    return concat(concat(slice(i, 0, axis), {which, within}), slice(i, axis + 1));
  };
  const Shape blocks = with(x.shape(), axis, ceil_div(length, block));
  const Expr longest = minimum(length, block);
  const Tensor within = prefix_totals(
      graph, how, in_block(blocks, blocks[axis], longest), axis + 1, type, [&](const Indices& i) {
        const Expr position = i[axis] * block + i[axis + 1];
        return select(position < length,
                      widen(x(concat(concat(slice(i, 0, axis), {position}), slice(i, axis + 2)))),
                      nothing);
      });
  const Tensor previous_totals = graph.compute(blocks, [&](const Indices& i) {
    return select(i[axis] > 0, within(in_block(i, i[axis] - 1, longest - 1)), nothing);
  });
  const Tensor before =
      graph.compute(blocks, running_total(graph, how, previous_totals, axis, cuts - 1));
  return [=](const Indices& i) {
    const Expr which = i[axis] / block;
    return how.combine(before(with(i, axis, which)), within(in_block(i, which, i[axis] % block)));
  };
}

template <const Accumulation& how>
Tensors define_cumulative(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_numbers({x});
  const Ints axes = integers_in(node.input(1), graph);
  require(axes.size() == 1, "expected one axis, got {}", axes.size());
  const size_t axis = checked_axis(axes[0], x.rank());
  const auto oriented = [&](const Tensor& tensor) {
    if (!node.flag("reverse")) return tensor;
    return graph.compute(x.shape(), [&](const Indices& i) {
      return tensor(with(i, axis, x.dim(axis) - 1 - i[axis]));
    });
  };
  const Formula totals =
      running_total(graph, how, oriented(x), axis, is_float(x.type()) ? how.cuts : 1);
  const int skipped = node.flag("exclusive") ? 1 : 0;
  return {oriented(graph.compute(x.shape(), [&](const Indices& i) {
    return select(i[axis] >= skipped, cast(x.type(), totals(with(i, axis, i[axis] - skipped))),
                  constant(x.type(), how.identity));
  }))};
}

Tensors define_log_cum_sum_exp(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require_floats({x});
  const Formula totals = running_total(graph, log_sums, x, node.axis(0, x.rank()), log_sums.cuts);
  return {graph.compute(x.shape(), [&](const Indices& i) { return cast(x.type(), totals(i)); })};
}

}  // namespace

std::vector<Operator> scan_operators() {
  return {
      {"CumProd", define_cumulative<products>},
      {"CumSum", define_cumulative<sums>},
      {"LogCumSumExp", define_log_cum_sum_exp},
  };
}

}  // namespace hone
