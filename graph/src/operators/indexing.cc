// Operators that choose elements by their positions, or by tensors of indices.
#include "operators/indexing.h"

#include "hone/ir/simplify.h"
#include "operators/scatter.h"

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
void require_targets(const Tensor& indices, const Shape& extents, GraphBuilder& graph) {
  require_indices(indices);
  require(is_empty(indices.shape()) || !is_empty(extents), "cannot index an extent of 0");
  for (const Expr& extent : extents) {
    graph.assumptions().assume_at_most(minimum(element_count(indices.shape()), 1), extent);
  }
}

/// A single index that is known counts as part of the shape, which makes Gather a view.
Tensors define_gather(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = node.axis(0, x.rank());
  const Expr& extent = x.dim(axis);
  require_targets(indices, {extent}, graph);
  const std::optional<Expr> known = known_scalar(indices, graph);
  std::optional<Expr> place = known ? graph.as_index(*known) : std::nullopt;
  if (place) {
    require(!can_prove(*place < -extent || *place >= extent),
            "index {} is out of range for an extent of {}", *place, extent);
    Assumptions& assumptions = graph.assumptions();
    if (assumptions.knows_at_most(*place, -1)) {
      assumptions.assume_at_most(-*place, extent);
      place = *place + extent;
    } else if (assumptions.knows_at_most(0, *place)) {
      assumptions.assume_at_most(*place + 1, extent);
    } else {
      place = checked_position(*place, extent);
    }
  }
  const size_t end = axis + indices.rank();
  const Shape shape =
      concat(concat(slice(x.shape(), 0, axis), indices.shape()), slice(x.shape(), axis + 1));
  return {graph.compute(shape, [&](const Indices& i) {
    const Expr position = place.value_or(checked_position(indices(slice(i, axis, end)), extent));
    return checked_load(x, concat(concat(slice(i, 0, axis), {position}), slice(i, end)));
  })};
}

/// The axis of GatherElements or ScatterElements. Off it, the indices must lie within the data.
size_t elements_axis(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = node.axis(0, x.rank());
  require_targets(indices, x.shape(), graph);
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
  const size_t axis = elements_axis(node, graph);
  return {graph.compute(indices.shape(), [&](const Indices& i) {
    Indices place = with(i, axis, checked_position(indices(i), x.dim(axis)));
    for (size_t dim = 0; dim < x.rank(); ++dim) {  // a check that can be proved vanishes
      if (dim != axis) place[dim] = binary(BinaryOp::Checked, i[dim], x.dim(dim));
    }
    return checked_load(x, place);
  })};
}

/// The extents, from dimension `first` of the data on, that each tuple of indices addresses.
Shape addressed_extents(const Node& node, size_t first, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const int64_t length = indices.rank() > first ? indices.shape().back().as_int().value_or(-1) : -1;
  require(length >= 0 && first + length <= x.rank(), "indices of shape {} do not fit the shape {}",
          indices.shape(), x.shape());
  Shape extents = slice(x.shape(), first, first + length);
  require_targets(indices, extents, graph);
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
  const Shape extents = addressed_extents(node, batch, graph);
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

Tensors define_scatter_elements(const Node& node, GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const Tensor& indices = node.input(1);
  const size_t axis = elements_axis(node, graph);
  require_shape(node.input(2), indices.shape());
  // Along an axis that the indices cover, each slice of the data has writes of its own.
  const auto is_covered = [&](size_t dim) {
    return dim != axis && provably_equal(indices.dim(dim), x.dim(dim));
  };
  Shape writes;
  for (size_t dim = 0; dim < x.rank(); ++dim)
    writes.push_back(is_covered(dim) ? 1 : indices.dim(dim));
  return {scatter(node, graph, writes, [&](const Indices& i, const Indices& k) {
    Indices from = i;
    Indices to = i;
    for (size_t dim = 0; dim < x.rank(); ++dim) {
      if (is_covered(dim)) continue;
      from[dim] = k[dim];
      to[dim] = binary(BinaryOp::Checked, k[dim], x.dim(dim));
    }
    return Write{with(to, axis, checked_position(indices(from), x.dim(axis))), node.input(2)(from)};
  })};
}

Tensors define_scatter_nd(const Node& node, GraphBuilder& graph) {
  const Tensor& indices = node.input(1);
  const Tensor& updates = node.input(2);
  const Shape targets = addressed_extents(node, 0, graph);
  const Shape writes = slice(indices.shape(), 0, indices.rank() - 1);
  require_shape(updates, concat(writes, slice(node.input(0).shape(), targets.size())));
  return {scatter(node, graph, writes, [&](const Indices& i, const Indices& k) {
    const Indices rest = slice(i, targets.size());
    return Write{concat(tuple_at(indices, k, targets), rest), updates(concat(k, rest))};
  })};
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
        graph.assumptions().assume_at_most(minimum(shape[dim], 1), end - begin);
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
      {"Scatter", define_scatter_elements},
      {"ScatterElements", define_scatter_elements},
      {"ScatterND", define_scatter_nd},
      {"Trilu", define_trilu},
  };
}

}  // namespace hone
