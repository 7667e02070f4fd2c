#include "bindings.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/core/overloaded.h"

namespace hone {
namespace {

Interval truth(bool holds) { return Interval::point(holds ? 1 : 0); }

/// Comparisons look at the least values alone, since they are only asked of single points.
Interval apply(BinaryOp op, const Interval& a, const Interval& b) {
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a + -b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div:
      return b.min > 0 ? Interval{floor_div(a.min, b.min), floor_div(a.max, b.min)} : a;
    case BinaryOp::Mod:
      if (b.min <= 0) return a;
      if (floor_div(a.min, b.min) != floor_div(a.max, b.min)) return {0, b.min - 1};
      return {floor_mod(a.min, b.min), floor_mod(a.max, b.min)};
    case BinaryOp::And:
    case BinaryOp::Min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case BinaryOp::Or:
    case BinaryOp::Max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case BinaryOp::Eq: return truth(a.min == b.min);
    case BinaryOp::Ne: return truth(a.min != b.min);
    case BinaryOp::Lt: return truth(a.min < b.min);
    case BinaryOp::Le: return truth(a.min <= b.min);
    default: return a;
  }
}

}  // namespace

Bindings::Bindings(const std::vector<Var>& symbols, const std::vector<int64_t>& sizes) {
  for (size_t i = 0; i < symbols.size(); ++i) push(symbols[i], Interval::point(sizes.at(i)));
}

Interval Bindings::lookup(uint64_t id) const {
  for (size_t i = bound_.size(); i-- > 0;) {
    if (bound_[i].first == id) return bound_[i].second;
  }
  return {0, 0};
}

Interval Bindings::bounds(const Expr& expr) const {
  return std::visit(
      Overloaded{
          [&](const Constant&) { return Interval::point(expr.as_int().value_or(0)); },
          [&](const Variable& variable) { return lookup(variable.id); },
          [&](const Unary& node) {
            const Interval a = bounds(node.a);
            if (node.op == UnaryOp::Not) return truth(a.min == 0);
            return node.op == UnaryOp::Neg ? -a : a;
          },
          [&](const Binary& node) { return apply(node.op, bounds(node.a), bounds(node.b)); },
          [&](const Select& node) {
            return bounds(value(node.condition) != 0 ? node.if_true : node.if_false);
          },
          [&](const Cast& node) { return bounds(node.value); },
          [](const auto&) { return Interval::point(0); },
      },
      expr.node().kind);
}

int64_t Bindings::offset(const Tensor& tensor, const Indices& indices) const {
  int64_t elements = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    elements += value(indices[axis]) * value(tensor.strides()[axis]);
  }
  return elements;
}

double Bindings::combinations(const Expr& expr) const {
  if (const auto* node = expr.as<Binary>()) return combinations(node->a) * combinations(node->b);
  const Interval values = bounds(expr);
  return static_cast<double>(values.max - values.min + 1);
}

Reach Bindings::reach(const Expr& index, const Expr& extent) const {
  const Interval values = bounds(index);
  if (values.is_point()) return {};
  const int64_t width = std::max<int64_t>(1, std::min(values.max - values.min + 1, value(extent)));
  return {static_cast<int64_t>(std::min(static_cast<double>(width), combinations(index))), width};
}

}  // namespace hone
