// Operators that cut tensors apart and join them.
#include <algorithm>
#include <utility>

#include "operators/views.h"

namespace hone {
namespace {

/// The positions `start`, `start + step`, ... of one dimension.
struct Progression {
  Expr start;
  Expr step = 1;
  Expr count;
};

Tensor sliced(GraphBuilder& graph, const Tensor& x, const std::vector<Progression>& progressions) {
  Shape shape;
  for (const Progression& progression : progressions) shape.push_back(progression.count);
  return graph.compute(shape, [&](Indices i) {
    for (size_t dim = 0; dim < i.size(); ++dim) {
      i[dim] = progressions[dim].start + i[dim] * progressions[dim].step;
    }
    return x(i);
  });
}

std::vector<Progression> whole(const Tensor& x) {
  std::vector<Progression> progressions;
  for (const Expr& extent : x.shape()) progressions.push_back({0, 1, extent});
  return progressions;
}

/// Where a start or an end of a Slice lies, if it is clear whether it counts from the back.
std::optional<Expr> position_of(const Expr& given, const Expr& extent, Assumptions& assumptions) {
  const std::optional<int64_t> fixed = given.as_int();
  if (fixed && (*fixed >= INT32_MAX || *fixed <= -INT32_MAX)) {
    // The extremes of 32 bits mean "all the way". Assuming so keeps minima out of the extents.
    const int64_t reach = std::abs(std::clamp(*fixed, -2 * max_elements, 2 * max_elements));
    if (!extent.as_int() && reach <= max_elements) assumptions.assume_at_most(extent, reach - 1);
    if (!extent.as_int() || extent.as_int() < reach) return *fixed > 0 ? extent : -1;
  }
  if (uses_values(given)) return std::nullopt;
  // The first and the last element are nearly always there.
  if (fixed && std::abs(*fixed) == 1) static_cast<void>(assumptions.prefer_at_most(1, extent));
  if (fixed != 0 && assumptions.knows_at_most(given, 0)) {
    return assumptions.prefer_at_most(given, -1) ? std::optional(simplify(given + extent))
                                                 : std::nullopt;
  }
  return assumptions.prefer_at_most(0, given) ? std::optional(given) : std::nullopt;
}

/// ONNX's definition, for numbers of which nothing is known.
Progression computed_progression(Assumptions& assumptions, const Expr& extent, const Expr& start,
                                 const Expr& end, const Expr& given_step) {
  assumptions.assume(not_equal(given_step, 0), "a step other than 0");
  const auto bounded = [&](const Expr& value) {
    return assumptions.named(minimum(maximum(value, -2 * max_elements), 2 * max_elements));
  };
  const auto position = [&](const Expr& given, const Expr& least, const Expr& most) {
    const Expr value = bounded(given);
    return minimum(maximum(select(value < 0, value + extent, value), least), most);
  };
  const Expr step = bounded(given_step);
  const Expr backwards = select(step < 0, 1, 0);
  const Expr from = assumptions.as_extent(maximum(position(start, 0, extent - backwards), 0));
  const Expr to = position(end, -backwards, extent - backwards);
  const Expr count = select(step < 0, ceil_div(from - to, -step), ceil_div(to - from, step));
  return {from, step, minimum(maximum(count, 0), extent)};
}

/// Clamps are left out where they could only turn an empty slice into another.
Progression progression_of(Assumptions& assumptions, const Expr& extent, const Expr& start,
                           const Expr& end, const Expr& given_step) {
  require(given_step != 0, "a step cannot be 0");
  if (extent == 0) return {0, 1, 0};
  const std::optional<Expr> first = position_of(start, extent, assumptions);
  const std::optional<Expr> last = position_of(end, extent, assumptions);
  if (!first || !last || !given_step.as_int())
    return computed_progression(assumptions, extent, start, end, given_step);

  const auto clamped = [&](BinaryOp op, const Expr& position, const Expr& limit) {
    const Expr exact = binary(op, position, limit);
    const Expr decided = assumptions.decided(exact);
    // A position that follows from shapes is meant to lie within a fixed table.
    if (!decided.is(exact) || position.as_int() || !extent.as_int() ||
        !assumptions.is_from_shapes(position))
      return simplify(decided);
    assumptions.assume_at_most(op == BinaryOp::Min ? position : limit,
                               op == BinaryOp::Min ? limit : position);
    return position;
  };
  const int64_t step = std::clamp(given_step.as_int().value_or(1), -max_elements, max_elements);
  Expr from = clamped(BinaryOp::Max, *first, 0);
  if (step < 0) from = clamped(BinaryOp::Min, from, extent - 1);
  const Expr length = simplify(step > 0 ? clamped(BinaryOp::Min, *last, extent) - from
                                        : from - clamped(BinaryOp::Max, *last, -1));
  if (assumptions.knows_at_most(length, 0)) return {0, 1, 0};
  const Expr count = ceil_div(length, Expr(std::abs(step)));
  return {from, step, assumptions.prefer_at_most(0, length) ? count : maximum(count, 0)};
}

/// The lists were attributes until opset 10, and there were no steps.
Tensors define_slice(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const auto list = [&](const char* name, size_t position) {
    const std::optional<Shape> values = moved_list(node, name, 10, position, graph);
    require(values.has_value(), "its {} are missing", name);
    return *values;
  };
  const Shape starts = list("starts", 1);
  const Shape ends = list("ends", 2);
  const DimOrder leading = onnx_order(starts.size());
  const Ints axes = moved_axes(node, 10, 3, graph).value_or(Ints(leading.begin(), leading.end()));
  const Shape steps =
      node.has_input(4) ? extents_in(node.input(4), graph) : Shape(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps differ in length");
  std::vector<Progression> progressions = whole(x);
  std::vector<bool> cut(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = checked_axis(axes[i], x.rank());
    require(!cut[axis], "axis {} is listed twice", axis);
    cut[axis] = true;
    progressions[axis] =
        progression_of(graph.assumptions(), x.dim(axis), starts[i], ends[i], steps[i]);
  }
  return {sliced(graph, x, progressions)};
}

/// The lengths were an attribute until opset 13. From 18 on, the last part may be shorter.
Tensors define_split(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const size_t axis = node.axis(0, x.rank());
  const size_t count = node.output_count();
  Shape lengths = moved_list(node, "split", 13, 1, graph).value_or(Shape{});
  if (lengths.empty() && count > 0) {
    const Expr& extent = x.dim(axis);
    if (node.opset() >= 18) {
      lengths.assign(count, ceil_div(extent, Expr(count)));
      lengths.back() = simplify(extent - lengths.front() * (count - 1));
    } else {
      lengths.assign(count, extent / count);
    }
  }
  require(lengths.size() == count &&
              std::cmp_equal(node.get("num_outputs", static_cast<int64_t>(count)), count),
          "it has {} outputs, but asks for another number of parts", count);
  return split_into(graph, x, axis, lengths);
}

Tensors define_concat(const Node& node, GraphBuilder& graph) {
  const Tensors parts = node.inputs(max_parts);
  const auto* axis = node.find<int64_t>("axis");
  if (axis == nullptr) fail<Refusal>("its attribute 'axis' is missing");
  return {concatenated(graph, parts, checked_axis(*axis, parts.front().rank()))};
}

}  // namespace

Tensor concatenated(GraphBuilder& graph, const Tensors& parts, size_t axis) {
  const Tensor& first = parts.front();
  Shape shape = first.shape();
  Indices starts;
  Tensors filled;
  Expr length = 0;
  for (const Tensor& part : parts) {
    const auto fits = [&](size_t dim) {
      return dim == axis || !can_prove(not_equal(part.dim(dim), shape[dim]));
    };
    require(part.type() == first.type() && part.rank() == first.rank() &&
                std::ranges::all_of(onnx_order(first.rank()), fits),
            "cannot join {}{} and {}{} along axis {}", first.type(), first.shape(), part.type(),
            part.shape(), axis);
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (dim != axis) shape[dim] = graph.assumptions().assume_equal(shape[dim], part.dim(dim));
    }
    if (part.dim(axis).as_int() == 0) continue;
    starts.push_back(length);
    filled.push_back(part);
    length = simplify(length + part.dim(axis));
  }
  if (filled.empty()) return first;
  shape[axis] = length;
  return graph.compute(shape, [&](const Indices& i) {
    std::vector<Expr> pieces;
    for (size_t p = 0; p < filled.size(); ++p) {
      Indices own = i;
      own[axis] = is_unit(filled[p].dim(axis)) ? 0 : i[axis] - starts[p];
      pieces.push_back(filled[p](own));
    }
    return piecewise(i[axis], starts, pieces);
  });
}

Tensors split_into(GraphBuilder& graph, const Tensor& x, size_t axis, const Shape& lengths) {
  Expr total = 0;
  for (const Expr& length : lengths) total = simplify(total + length);
  require(!can_prove(not_equal(total, x.dim(axis))), "cannot split an extent of {} into {}",
          x.dim(axis), lengths);
  graph.assumptions().assume_equal(total, x.dim(axis));
  std::vector<Progression> progressions = whole(x);
  Progression& cut = progressions[axis];
  Tensors parts;
  for (const Expr& length : lengths) {
    cut.count = length;
    parts.push_back(sliced(graph, x, progressions));
    cut.start = simplify(cut.start + length);
  }
  return parts;
}

std::vector<Operator> slice_operators() {
  return {
      {"Concat", define_concat},
      {"Slice", define_slice},
      {"Split", define_split},
  };
}

}  // namespace hone
