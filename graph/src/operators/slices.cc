// Operators that cut tensors apart and join them.
#include <algorithm>
#include <utility>

#include "operators/views.h"

namespace hone {
namespace {

/// The positions `start`, `start + step`, ... of one dimension.
struct Progression {
  Expr start;
  int64_t step = 1;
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

/// A start or an end of a Slice, which counts from the back if it is negative, and is clamped.
class Bound {
 public:
  Bound(Assumptions& assumptions, const Expr& given, const Expr& extent)
      : assumptions_(assumptions), position_(given) {
    const std::optional<int64_t> fixed = given.as_int();
    // A computed position in a fixed table is meant to lie within it, and the extremes of 32 bits
    // mean "all the way". Assuming so keeps minima out of the extents.
    computed_ = !fixed && extent.as_int();
    if (fixed && (*fixed >= INT32_MAX || *fixed <= -INT32_MAX)) {
      const int64_t reach = std::abs(std::clamp(*fixed, -2 * max_elements, 2 * max_elements));
      if (!extent.as_int() && reach <= max_elements) assumptions.assume_at_most(extent, reach - 1);
      if (!extent.as_int() || extent.as_int() < reach) {
        position_ = *fixed > 0 ? extent : -1;
        return;
      }
    }
    if (assumptions.knows_at_most(given, 0) && fixed != 0) {
      assumptions.assume_at_most(given, -1);
      position_ = simplify(given + extent);
    } else {
      assumptions.assume_at_most(0, given);
    }
  }

  Bound& at_least(const Expr& low) { return clamp(BinaryOp::Max, low); }
  Bound& at_most(const Expr& high) { return clamp(BinaryOp::Min, high); }
  [[nodiscard]] const Expr& position() const { return position_; }

 private:
  Bound& clamp(BinaryOp op, const Expr& limit) {
    const Expr clamped = binary(op, position_, limit);
    const Expr decided = assumptions_.decided(clamped);
    if (!computed_ || !decided.is(clamped) || clamped.as_int()) {
      position_ = simplify(decided);
    } else if (op == BinaryOp::Min) {
      assumptions_.assume_at_most(position_, limit);
    } else {
      assumptions_.assume_at_most(limit, position_);
    }
    return *this;
  }

  Assumptions& assumptions_;
  Expr position_;
  bool computed_ = false;
};

/// Clamps are left out where they could only turn an empty slice into another.
Progression progression_of(Assumptions& assumptions, const Expr& extent, const Expr& start,
                           const Expr& end, int64_t step) {
  require(step != 0, "a step cannot be 0");
  if (extent.as_int() == 0) return {0, 1, 0};
  step = std::clamp(step, -max_elements, max_elements);
  Bound from(assumptions, start, extent);
  Bound to(assumptions, end, extent);
  from.at_least(0);
  const Expr length = step > 0 ? to.at_most(extent).position() - from.position()
                               : from.at_most(extent - 1).position() - to.at_least(-1).position();
  if (assumptions.knows_at_most(length, 0)) return {0, 1, 0};
  return {from.position(), step, ceil_div(length, Expr(std::abs(step)))};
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
  const Ints steps = node.has_input(4) ? integers_in(node.input(4), graph) : Ints(starts.size(), 1);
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
