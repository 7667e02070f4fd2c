#include "operators/operator.h"

#include <algorithm>
#include <map>

#include "hone/core/narrow_types.h"
#include "hone/ir/simplify.h"
#include "operators/microsoft/microsoft.h"

namespace hone {

std::vector<OperatorFamily> operator_families() {
  return {
      {"Arithmetic", arithmetic_operators()},
      {"Elementary functions", elementary_operators()},
      {"Logic and casts", logic_operators()},
      {"Activations", activation_operators()},
      {"Reductions", reduction_operators()},
      {"Running totals", scan_operators()},
      {"Normalisations", normalization_operators()},
      {"Products", product_operators()},
      {"Convolutions", convolution_operators()},
      {"Pools", pool_operators()},
      {"Attention", attention_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Quantisation", quantization_operators()},
      {"Indexing", indexing_operators()},
      {"Placement", placement_operators()},
      {"Selection", selection_operators()},
      {"Random numbers", random_operators()},
      {"Resizing", resize_operators()},
      {"Sampling", sampling_operators()},
      {"Signals", signal_operators()},
      {"Views", view_operators()},
      {"Shapes", shape_operators()},
      {"Slices", slice_operators()},
  };
}

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, Operator> operators;
    for (const auto& families : {operator_families(), microsoft_families()}) {
      for (const OperatorFamily& family : families) {
        for (const Operator& op : family.operators) operators.emplace(op.name, op);
      }
    }
    return operators;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

void require_same_type(const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    require(tensor.type() == tensors.front().type(), "its inputs' types {} and {} differ",
            tensors.front().type(), tensor.type());
  }
}

void require_numbers(const Tensors& tensors) {
  require_same_type(tensors);
  require(tensors.front().type() != DType::Bool, "expected numbers, but '{}' is bool",
          tensors.front().name());
}

void require_floats(const Tensors& tensors) {
  require_numbers(tensors);
  require(is_float(tensors.front().type()), "expected floats, got {}", tensors.front().type());
}

void require_shape(const Tensor& tensor, const Shape& shape) {
  constexpr std::string_view message = "expected '{}' to have the shape {}, got {}";
  require(tensor.rank() == shape.size(), message, tensor.name(), shape, tensor.shape());
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    require_equal(tensor.dim(dim), shape[dim], message, tensor.name(), shape, tensor.shape());
  }
}

void require_channels(const Tensor& tensor) {
  require(tensor.rank() >= 2, "expected the shape [batch, channels, ...], got {}", tensor.shape());
}

Expr equal_part(const Expr& extent, int64_t count, std::string_view parts) {
  require(count >= 1 && can_prove(extent >= count) && provably_equal(extent % count, 0),
          "cannot divide an extent of {} into {} {}", extent, count, parts);
  return simplify(extent / count);
}

DType widen(DType type) { return is_half(type) ? DType::F32 : type; }

Expr widen(const Expr& value) { return cast(widen(value.type()), value); }

Formula widened(const Tensor& tensor) {
  return [tensor](const Indices& i) { return widen(broadcast_load(tensor, i)); };
}

Formula everywhere(const Expr& value) {
  return [value](const Indices& /*i*/) { return value; };
}

Expr only_element(const Tensor& tensor) {
  require(is_unit(element_count(tensor.shape())), "expected one value in '{}', got the shape {}",
          tensor.name(), tensor.shape());
  return tensor(Indices(tensor.rank(), 0));
}

std::optional<Expr> known_scalar(const Tensor& tensor, GraphBuilder& graph) try {
  if (!is_unit(element_count(tensor.shape()))) return std::nullopt;
  return graph.elements_of(tensor).front();
} catch (const Refusal&) {
  return std::nullopt;
}

static Shape broadcast(const Shape& a, const Shape& b, bool stretches_both) {
  const size_t rank = std::max(a.size(), b.size());
  Shape result = concat(Shape(rank - a.size(), 1), a);
  const Shape other = concat(Shape(rank - b.size(), 1), b);
  for (size_t dim = 0; dim < rank; ++dim) {
    if (is_unit(result[dim])) result[dim] = other[dim];
    if (is_unit(other[dim])) continue;
    try {
      require_equal(result[dim], other[dim], "the shapes {} and {} do not broadcast", a, b);
    } catch (Mismatch& mismatch) {
      mismatch.broadcast = {b, dim + b.size() - rank, stretches_both};
      throw;
    }
  }
  return result;
}

Shape broadcast(const Shape& a, const Shape& b) { return broadcast(a, b, true); }

void require_broadcasts_to(const Tensor& tensor, const Shape& shape) {
  require(broadcast(shape, tensor.shape(), false) == shape, "the shape {} does not broadcast to {}",
          tensor.shape(), shape);
}

Expr broadcast_load(const Tensor& tensor, const Indices& indices) {
  Indices own = slice(indices, indices.size() - tensor.rank());
  for (size_t dim = 0; dim < own.size(); ++dim) {
    if (is_unit(tensor.dim(dim))) own[dim] = 0;
  }
  return tensor(own);
}

DimOrder distinct_axes(const Ints& axes, size_t rank) {
  DimOrder dims;
  for (const int64_t axis : axes) {
    const size_t dim = checked_axis(axis, rank);
    require(std::ranges::count(dims, dim) == 0, "axis {} is listed twice", axis);
    dims.push_back(dim);
  }
  return dims;
}

Shape extents_in(const Tensor& list, GraphBuilder& graph) {
  require(list.rank() <= 1 && (list.type() == DType::I64 || list.type() == DType::I32),
          "expected a list of integers, got {}{}", list.type(), list.shape());
  Shape extents = graph.sizes_in(list);
  for (Expr& extent : extents) extent = simplify(extent);
  return extents;
}

Ints integers_in(const Tensor& list, GraphBuilder& graph) {
  static_cast<void>(graph.elements_of(list));  // refuses one that varies
  Ints integers;
  for (const Expr& element : extents_in(list, graph)) {
    const std::optional<int64_t> value = element.as_int();
    if (!value) fail<Refusal>("expected a fixed number in '{}', got {}", list.name(), element);
    integers.push_back(*value);
  }
  return integers;
}

std::optional<Shape> moved_list(const Node& node, std::string_view name, int64_t opset,
                                size_t position, GraphBuilder& graph) {
  if (node.opset() < opset) {
    if (const auto* list = node.find<Ints>(name)) return Shape(list->begin(), list->end());
  } else if (node.has_input(position)) {
    return extents_in(node.input(position), graph);
  }
  return std::nullopt;
}

std::optional<Ints> moved_axes(const Node& node, int64_t opset, size_t position,
                               GraphBuilder& graph) {
  if (node.opset() < opset) {
    if (const auto* axes = node.find<Ints>("axes")) return *axes;
  } else if (node.has_input(position)) {
    return integers_in(node.input(position), graph);
  }
  return std::nullopt;
}

std::vector<Expr> slice(const std::vector<Expr>& items, size_t begin, size_t end) {
  return {items.begin() + static_cast<ptrdiff_t>(begin),
          items.begin() + static_cast<ptrdiff_t>(std::min(end, items.size()))};
}

std::vector<Expr> with(std::vector<Expr> items, size_t position, const Expr& item) {
  items.at(position) = item;
  return items;
}

}  // namespace hone
