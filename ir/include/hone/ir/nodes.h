#pragma once
// What an expression is made of.
#include <variant>

#include "hone/core/scalar.h"
#include "hone/expr.h"
#include "hone/ir/interval.h"

namespace hone {

constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::Eq; }
constexpr bool is_bitwise(BinaryOp op) {
  return op >= BinaryOp::BitAnd && op <= BinaryOp::ShiftRight;
}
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

struct Tuple {
  std::vector<Expr> fields;
};
/// One field of a load from a tensor of tuples.
struct Field {
  Expr tuple;
  size_t position;
};
/// The whole formula of a stage that `update` made. Each element starts as `initial`. For each
/// value of the reduced axes, `term` goes to the element whose `axes` equal `positions`.
struct Update {
  Expr initial;
  Indices axes, positions;
  Expr term;
};
/// Whether two loads would read the same memory. Neither is read. It is for loop nests alone.
struct SameAddress {
  Expr a, b;
};

Expr make_update(Update update);
Expr same_address(const Expr& a, const Expr& b);
/// The types within a tuple; empty for any other expression.
std::vector<DType> fields_of(const Expr& expr);
/// Whether both have one type, field for field.
bool have_same_type(const Expr& a, const Expr& b);

struct ExprNode {
  using Kind = std::variant<Constant, Variable, Unary, Binary, Select, Cast, Load, Tuple, Field,
                            Update, SameAddress>;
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
