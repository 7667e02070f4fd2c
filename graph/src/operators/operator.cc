#include "operators/operator.h"

#include <algorithm>
#include <map>

#include "hone/ir/simplify.h"

namespace hone {

bool Node::has_input(size_t position) const {
  return position < inputs_.size() && inputs_[position].has_value();
}

const Tensor& Node::input(size_t position) const {
  if (position < inputs_.size()) {
    if (const auto& tensor = inputs_[position]) return *tensor;
  }
  fail<Refusal>("its input {} is missing", position);
}

bool Node::has_output(size_t position) const {
  return position < onnx_.outputs.size() && !onnx_.outputs[position].empty();
}

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, Operator> operators;
    for (const auto& family : {elementwise_operators(), product_operators(), reduction_operators(),
                               view_operators(), window_operators()}) {
      for (const Operator& op : family) operators.emplace(op.name, op);
    }
    return operators;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

void require_numbers(const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    require(tensor.type() != DType::Bool, "expected numbers, but '{}' is bool", tensor.name());
    require(tensor.type() == tensors.front().type(), "its inputs' types {} and {} differ",
            tensors.front().type(), tensor.type());
  }
}

void require_floats(const Tensors& tensors) {
  require_numbers(tensors);
  require(is_float(tensors.front().type()), "expected floats, got {}", tensors.front().type());
}

Expr widen(const Expr& value) {
  return value.type() == DType::F16 ? cast(DType::F32, value) : value;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  Shape result = concat(Shape(rank - a.size(), 1), a);
  const Shape other = concat(Shape(rank - b.size(), 1), b);
  for (size_t dim = 0; dim < rank; ++dim) {
    if (is_unit(result[dim])) result[dim] = other[dim];
    if (is_unit(other[dim]) || provably_equal(result[dim], other[dim])) continue;
    const bool fixed = result[dim].as_int() && other[dim].as_int();
    fail<Refusal>("the shapes {} and {} do not broadcast{}", a, b,
                  fixed ? "" : " at every size; fix the symbolic extents with --dim");
  }
  return result;
}

void require_broadcasts_to(const Tensor& tensor, const Shape& shape) {
  require(broadcast(shape, tensor.shape()) == shape, "the shape {} does not broadcast to {}",
          tensor.shape(), shape);
}

Expr broadcast_load(const Tensor& tensor, const Indices& indices) {
  Indices own = slice(indices, indices.size() - tensor.rank());
  for (size_t dim = 0; dim < own.size(); ++dim) {
    if (is_unit(tensor.dim(dim))) own[dim] = 0;
  }
  return tensor(own);
}

size_t checked_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(-count <= axis && axis < count, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Shape extents_in(const Tensor& list, GraphBuilder& graph) {
  require(list.rank() <= 1 && (list.type() == DType::I64 || list.type() == DType::I32),
          "expected a list of integers, got {}{}", list.type(), list.shape());
  Shape extents;
  for (const Expr& element : graph.elements_of(list)) {
    extents.push_back(simplify(cast(DType::Index, element)));
  }
  return extents;
}

Ints integers_in(const Tensor& list, GraphBuilder& graph) {
  Ints integers;
  for (const Expr& element : extents_in(list, graph)) {
    const std::optional<int64_t> value = element.as_int();
    if (!value) fail<Refusal>("expected a fixed number in '{}', got {}", list.name(), element);
    integers.push_back(*value);
  }
  return integers;
}

std::vector<Expr> slice(const std::vector<Expr>& items, size_t begin, size_t end) {
  return {items.begin() + static_cast<ptrdiff_t>(begin),
          items.begin() + static_cast<ptrdiff_t>(std::min(end, items.size()))};
}

std::vector<Expr> concat(std::vector<Expr> front, const std::vector<Expr>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace hone
