#pragma once
// What an expression is made of.
#include <variant>

#include "hone/core/scalar.h"
#include "hone/expr.h"
#include "hone/ir/interval.h"

namespace hone {

constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::Eq; }
constexpr bool is_additive(BinaryOp op) { return op == BinaryOp::Add || op == BinaryOp::Sub; }

constexpr bool is_transcendental(UnaryOp op) { return op >= UnaryOp::Exp && op <= UnaryOp::Cos; }
/// Whether it takes many times as long as an addition.
constexpr bool is_slow(UnaryOp op) { return op == UnaryOp::Sqrt || is_transcendental(op); }

struct Constant {
  Scalar value;
};
struct Variable {
  std::string name;
  uint64_t id;
  std::optional<Expr> extent;  // none for a symbol
};
struct Unary {
  UnaryOp op;
  Expr a;
};
struct Binary {
  BinaryOp op;
  Expr a, b;
};
struct Select {
  Expr condition, if_true, if_false;
};
/// To the node's type.
struct Cast {
  Expr value;
};

struct ExprNode {
  using Kind = std::variant<Constant, Variable, Unary, Binary, Select, Cast, Load>;
  Kind kind;
  DType type;
  Interval range;
  size_t hash;
};

inline const Interval& Expr::range() const { return node_->range; }
template <class Kind>
const Kind* Expr::as() const {
  return std::get_if<Kind>(&node_->kind);
}

/// Null unless `expr` is that operation.
inline const Binary* as_binary(const Expr& expr, BinaryOp op) {
  const auto* node = expr.as<Binary>();
  return node != nullptr && node->op == op ? node : nullptr;
}

/// Whether this operation takes a float to a whole number.
inline bool rounds_to_whole(const Expr& node) {
  if (const auto* operation = node.as<Unary>()) return operation->op >= UnaryOp::Floor;
  const auto* conversion = node.as<Cast>();
  return conversion != nullptr && is_float(conversion->value.type()) && !is_float(node.type());
}

/// A total order on expressions, negative when `a` comes first. Variables and tensors are ordered
/// by age, so it is the same in every process that makes them in the same order.
int compare(const Expr& a, const Expr& b);

}  // namespace hone

template <std::derived_from<hone::Expr> T>
struct std::hash<T> {
  size_t operator()(const hone::Expr& expr) const { return expr.node().hash; }
};
template <>
struct std::hash<hone::Tensor> {
  size_t operator()(const hone::Tensor& tensor) const { return tensor.id(); }
};
