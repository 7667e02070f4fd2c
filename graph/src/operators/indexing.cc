// Operators that choose elements by their positions, or by tensors of indices.
#include "operators/indexing.h"

#include "hone/ir/simplify.h"
#include "operators/wide_integers.h"

namespace hone {

void require_indices(const Tensor& indices) {
  require(indices.type() == DType::I64 || indices.type() == DType::I32,
          "expected indices of type i32 or i64, got {}", indices.type());
}

Expr checked_position(const Expr& index, const Expr& extent) {
  const Expr position = cast(DType::Index, index);
  return binary(BinaryOp::Checked, select(position < 0, position + extent, position), extent);
}

Expr checked_load(const Tensor& x, const Indices& place) {
  Expr value = x(place);
  for (size_t dim = 0; dim < place.size(); ++dim) {
    const Binary* check = as_binary(place[dim], BinaryOp::Checked);
    if (!is_unit(x.dim(dim)) || check == nullptr) continue;
    value = select(equal(check->a, 0), value, cast(x.type(), place[dim]));
  }
  return value;
}

namespace {

/// Refuses indices into an empty `extent`, for none of them can be right.
void require_targets(const Tensor& indices, const Shape& extents) {
  require_indices(indices);
  require(is_empty(indices.shape()) || !is_empty(extents), "cannot index an extent of 0");
}

/// A single index that is known counts as part of the shape, which makes Gather a view.
Tensors define_gather(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = node.axis(0, x.rank());
  const Expr& extent = x.dim(axis);
  require_targets(indices, {extent});
  const std::optional<Expr> known = known_scalar(indices, graph);
  if (known) {
    const Expr index = cast(DType::Index, *known);
    require(!can_prove(index < -extent || index >= extent),
            "index {} is out of range for an extent of {}", index, extent);
  }
  const size_t end = axis + indices.rank();
  const Shape shape =
      concat(concat(slice(x.shape(), 0, axis), indices.shape()), slice(x.shape(), axis + 1));
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr position = checked_position(known.value_or(indices(slice(i, axis, end))), extent);
    return checked_load(x, concat(concat(slice(i, 0, axis), {position}), slice(i, end)));
  })};
}

/// The axis of GatherElements or ScatterElements. Off it, the indices must lie within the data.
size_t elements_axis(const Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = node.axis(0, x.rank());
  require_targets(indices, {x.dim(axis)});
  bool fits = indices.rank() == x.rank();
  for (size_t dim = 0; fits && dim < x.rank(); ++dim) {
    fits = dim == axis || !can_prove(indices.dim(dim) > x.dim(dim));
  }
  require(fits, "indices of shape {} do not fit the shape {}", indices.shape(), x.shape());
  return axis;
}

Tensors define_gather_elements(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = elements_axis(node);
  return {graph.compute(indices.shape(), [&](const Indices& i) {
    Indices place = with(i, axis, checked_position(indices(i), x.dim(axis)));
    for (size_t dim = 0; dim < x.rank(); ++dim) {  // a check that can be proved vanishes
      if (dim != axis) place[dim] = binary(BinaryOp::Checked, i[dim], x.dim(dim));
    }
    return checked_load(x, place);
  })};
}

/// The extents, from dimension `first` of the data on, that each tuple of indices addresses.
Shape addressed_extents(const Node& node, size_t first) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const int64_t length = indices.rank() > first ? indices.shape().back().as_int().value_or(-1) : -1;
  require(length >= 0 && first + length <= x.rank(), "indices of shape {} do not fit the shape {}",
          indices.shape(), x.shape());
  Shape extents = slice(x.shape(), first, first + length);
  require_targets(indices, extents);
  return extents;
}

Indices tuple_at(const Tensor& indices, const Indices& i, const Shape& extents) {
  Indices tuple;
  for (const Expr& extent : extents) {
    tuple.push_back(checked_position(indices(concat(i, {tuple.size()})), extent));
  }
  return tuple;
}

Tensors define_gather_nd(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const auto batch = static_cast<size_t>(node.get<int64_t>("batch_dims", 0));
  const Shape extents = addressed_extents(node, batch);
  for (size_t dim = 0; dim < batch; ++dim) {
    require_equal(x.dim(dim), indices.dim(dim), "the batches of the shapes {} and {} differ",
                  x.shape(), indices.shape());
  }
  const size_t cut = indices.rank() - 1;
  const Shape shape =
      concat(slice(indices.shape(), 0, cut), slice(x.shape(), batch + extents.size()));
  return {graph.compute(shape, [&](const Indices& i) {
    const Indices tuple = tuple_at(indices, slice(i, 0, cut), extents);
    return checked_load(x, concat(concat(slice(i, 0, batch), tuple), slice(i, cut)));
  })};
}

/// A scatter, seen from its result: each target looks through the updates that could be its own.
struct Scatter {
  Shape targets;     // the leading dimensions of the data, which the indices address
  Shape candidates;  // the updates that could go to one target
  ReducedFormula is_hit;
  ReducedFormula update;

  [[nodiscard]] Tensor define(const Node& node, GraphBuilder& graph) const {
    require_same_type({node.input(0), node.input(2)});
    const std::string how = node.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
    if (is_empty(node.input(2).shape())) return node.input(0);
    if (how == "none") return replace(node.input(0), graph);
    if (how == "mean") return average(node.input(0), graph);
    if (how == "add") return combine(node.input(0), graph, Reducer::Sum);
    if (how == "mul") return combine(node.input(0), graph, Reducer::Product);
    return combine(node.input(0), graph, how == "min" ? Reducer::Min : Reducer::Max);
  }

  /// The last hit wins. Which that is depends on the indices alone, so it is a constant if they
  /// are.
  [[nodiscard]] Tensor replace(const Tensor& x, GraphBuilder& graph) const {
    const Tensor winners =
        graph.reduce(targets, Reducer::Max, candidates, [&](const Indices& i, const Indices& k) {
          return select(is_hit(i, k), cast(DType::I64, flatten(k, candidates)),
                        cast(DType::I64, -1));
        });
    return graph.compute(x.shape(), [&](const Indices& i) {
      const Expr winner = cast(DType::Index, winners(slice(i, 0, targets.size())));
      const Expr offset = binary(BinaryOp::Checked, winner, element_count(candidates));
      return select(winner < 0, x(i), update(i, unflatten(offset, candidates)));
    });
  }

  /// Reads the reduction of `term` over each element of `x` and the updates that hit it.
  [[nodiscard]] Formula reduced(const Tensor& x, GraphBuilder& graph, Reducer reducer,
                                const ExprFunction& term) const {
    const Tensor total =
        graph.reduce(x.shape(), reducer, candidates, [&](const Indices& i, const Indices& k) {
          const Expr value = term(widen(update(i, k)));
          return select(is_hit(slice(i, 0, targets.size()), k), value,
                        identity(reducer, value.type()));
        });
    return [=](const Indices& i) { return binary(combiner(reducer), term(widen(x(i))), total(i)); };
  }

  [[nodiscard]] Tensor combine(const Tensor& x, GraphBuilder& graph, Reducer reducer) const {
    if (reducer == Reducer::Sum || reducer == Reducer::Product) require_numbers({x});
    const Formula total = reduced(x, graph, reducer, std::identity());
    return graph.compute(x.shape(), [&](const Indices& i) { return cast(x.type(), total(i)); });
  }

  [[nodiscard]] Tensor average(const Tensor& x, GraphBuilder& graph) const {
    require_numbers({x});
    const Tensor hits = graph.reduce(
        targets, Reducer::Sum, candidates,
        [&](const Indices& i, const Indices& k) { return cast(DType::I64, is_hit(i, k)); });
    const auto count = [&](const Indices& i) {
      return hits(slice(i, 0, targets.size())) + cast(DType::I64, 1);
    };
    const auto sum_of = [&](const ExprFunction& term) {
      return reduced(x, graph, Reducer::Sum, term);
    };
    if (!is_float(x.type())) {
      return graph.compute(x.shape(), integer_mean(x.type(), sum_of, count,
                                                   element_count(candidates) + 1, Rounding::Down));
    }
    const Formula sum = sum_of(std::identity());
    return graph.compute(x.shape(), [&](const Indices& i) {
      return cast(x.type(), sum(i) / cast(widen(x.type()), count(i)));
    });
  }
};

Tensors define_scatter_elements(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const Tensor& updates = node.input(2);
  const size_t axis = elements_axis(node);
  require_shape(updates, indices.shape());
  const auto is_hit = [&](const Indices& i, const Indices& k) {
    Expr covered = boolean(true);
    for (size_t dim = 0; dim < x.rank(); ++dim) {
      if (dim != axis) covered = covered && i[dim] < indices.dim(dim);
    }
    const Expr position = checked_position(indices(with(i, axis, k[0])), x.dim(axis));
    // As indices, they could be proved equal on a unit axis, and the check would be lost.
    return select(covered, equal(cast(DType::I64, position), cast(DType::I64, i[axis])),
                  boolean(false));
  };
  const auto update = [&](const Indices& i, const Indices& k) {
    return updates(with(i, axis, k[0]));
  };
  return {Scatter{x.shape(), {indices.dim(axis)}, is_hit, update}.define(node, graph)};
}

Tensors define_scatter_nd(const Node& node, GraphBuilder& graph) {
  const Tensor& indices = node.input(1);
  const Tensor& updates = node.input(2);
  const Shape targets = addressed_extents(node, 0);
  const Shape candidates = slice(indices.shape(), 0, indices.rank() - 1);
  require_shape(updates, concat(candidates, slice(node.input(0).shape(), targets.size())));
  const Tensor offsets = graph.compute(candidates, [&](const Indices& k) {
    return cast(DType::I64, flatten(tuple_at(indices, k, targets), targets));
  });
  const auto is_hit = [&](const Indices& i, const Indices& k) {
    return equal(offsets(k), cast(DType::I64, flatten(i, targets)));
  };
  const auto update = [&](const Indices& i, const Indices& k) {
    return updates(concat(k, slice(i, targets.size())));
  };
  return {Scatter{targets, candidates, is_hit, update}.define(node, graph)};
}

Tensors define_trilu(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  require(x.rank() >= 2, "expected matrices, got the shape {}", x.shape());
  if (node.has_input(1)) require_indices(node.input(1));
  const Expr limit = cast(DType::I64, node.has_input(1) ? only_element(node.input(1)) : 0);
  return {graph.compute(x.shape(), [&](const Indices& i) {
    const Expr diagonal = cast(DType::I64, i.back() - i[x.rank() - 2]);
    return select(node.flag("upper", true) ? diagonal >= limit : diagonal <= limit, x(i),
                  constant(x.type(), 0.0));
  })};
}

/// The padding before every dimension, then after every one. It was an attribute until opset 11.
Shape pads_of(const Node& node, GraphBuilder& graph) {
  const size_t rank = node.input(0).rank();
  const Shape given = moved_list(node, "pads", 11, 1, graph).value_or(Shape{});
  const DimOrder axes =
      node.has_input(3) ? distinct_axes(integers_in(node.input(3), graph), rank) : onnx_order(rank);
  require(given.size() == 2 * axes.size(), "expected {} pads, got {}", 2 * axes.size(),
          given.size());
  Shape pads(2 * rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[rank + axes[i]] = given[axes.size() + i];
  }
  return pads;
}

/// The position in [0, extent) whose element `mode` repeats at `position`.
Expr repeated_position(const std::string& mode, const Expr& position, const Expr& extent) {
  require(!can_prove(extent < 1), "cannot repeat the elements of an empty axis");
  if (mode == "edge") return minimum(maximum(position, 0), extent - 1);
  if (mode == "wrap") return position % extent;
  const Expr period = maximum(2 * extent - 2, 1);
  return minimum(position % period, period - position % period);
}

/// Negative pads crop, and do so before any element is repeated.
Tensors define_pad(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const std::string mode = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Shape pads = pads_of(node, graph);
  Expr fill = constant(x.type(), node.opset() < 11 ? node.get("value", 0.0) : 0.0);
  if (node.opset() >= 11 && node.has_input(2)) {
    require_same_type({x, node.input(2)});
    fill = only_element(node.input(2));
  }
  Shape shape;
  for (size_t dim = 0; dim < x.rank(); ++dim) {
    shape.push_back(pads[dim] + x.dim(dim) + pads[x.rank() + dim]);
  }
  return {graph.compute(shape, [&](Indices i) {
    Expr inside = boolean(true);
    for (size_t dim = 0; dim < x.rank(); ++dim) {
      i[dim] = i[dim] - pads[dim];
      const Expr is_within = simplify(0 <= i[dim] && i[dim] < x.dim(dim));
      if (mode == "constant") {
        inside = inside && is_within;
      } else if (is_within.as_int() != 1 && !is_empty(shape)) {
        const Expr begin = maximum(-pads[dim], 0);
        const Expr end = x.dim(dim) + minimum(pads[x.rank() + dim], 0);
        i[dim] = begin + repeated_position(mode, i[dim] - begin, end - begin);
      }
    }
    return select(inside, x(i), fill);
  })};
}

}  // namespace

std::vector<Operator> indexing_operators() {
  return {
      {"Gather", define_gather},
      {"GatherElements", define_gather_elements},
      {"GatherND", define_gather_nd},
      {"Pad", define_pad},
      {"ScatterElements", define_scatter_elements},
      {"ScatterND", define_scatter_nd},
      {"Trilu", define_trilu},
  };
}

}  // namespace hone
