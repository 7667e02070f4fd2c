#pragma once
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hone/core/scalar.h"
#include "hone/ir/interval.h"

namespace hone {

struct ExprNode;
struct TensorNode;

/// A handle on an immutable scalar expression. `==` compares structure; `equal` builds a test.
class Expr {
 public:
  Expr() : Expr(0) {}
  /// An index constant.
  template <std::integral Integer>
  Expr(Integer index) : node_(index_node(static_cast<int64_t>(index))) {}  // NOLINT(*-explicit-*)
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  [[nodiscard]] const ExprNode& node() const { return *node_; }
  [[nodiscard]] DType type() const;
  /// The values that an Index or Bool expression can take, given its variables' extents.
  [[nodiscard]] const Interval& range() const;
  /// The value of an integer constant of any type.
  [[nodiscard]] std::optional<int64_t> as_int() const;
  template <class Kind>
  [[nodiscard]] const Kind* as() const;
  /// Whether both are the very same node.
  [[nodiscard]] bool is(const Expr& other) const { return node_ == other.node_; }

  friend bool operator==(const Expr& a, const Expr& b);

 private:
  static std::shared_ptr<const ExprNode> index_node(int64_t value);
  std::shared_ptr<const ExprNode> node_;
};

using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;

/// An index variable, distinct from every other whatever its name. It carries its own range, so
/// expressions can be bounded and simplified without any context.
class Var : public Expr {
 public:
  /// An axis or loop counter in [0, extent).
  Var(std::string name, Expr extent);
  /// A symbolic extent: at least 1, and known only when the kernel runs.
  static Var symbol(std::string name);
  /// `expr` as a variable, if it is one.
  static std::optional<Var> from(const Expr& expr);

  [[nodiscard]] const std::string& name() const;
  /// Variables made later have larger ids.
  [[nodiscard]] uint64_t id() const;
  [[nodiscard]] bool is_symbol() const;
  [[nodiscard]] const Expr& extent() const;

 private:
  explicit Var(const Expr& variable) : Expr(variable) {}
};

/// A handle on a named array, distinct from every other. It has no contents: a stage defines them,
/// or a caller supplies them.
class Tensor {
 public:
  /// `strides` count elements; with none given the tensor is dense and row-major.
  Tensor(std::string name, DType type, Shape shape, std::vector<Expr> strides = {});

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] uint64_t id() const;
  [[nodiscard]] DType type() const;
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] const std::vector<Expr>& strides() const;
  [[nodiscard]] size_t rank() const { return shape().size(); }
  [[nodiscard]] const Expr& dim(size_t axis) const { return shape().at(axis); }
  [[nodiscard]] bool is_dense() const;
  /// The elements from the first to the last that it can address.
  [[nodiscard]] Expr span() const;
  /// How many elements from the start `indices` lie, simplified.
  [[nodiscard]] Expr offset(const Indices& indices) const;

  /// Reads one element.
  Expr operator()(Indices indices) const;
  template <std::convertible_to<Expr>... Index>
  Expr operator()(const Index&... indices) const {
    return (*this)(Indices{Expr(indices)...});
  }

  bool operator==(const Tensor&) const = default;

 private:
  std::shared_ptr<const TensorNode> node_;
};

/// `Round` takes halves to the even neighbour. From `Sqrt` on, they take floats only.
enum class UnaryOp : uint8_t {
  Neg,
  Abs,
  Not,
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Sin,
  Cos,
  Floor,
  Ceil,
  Round
};

/// - `Div` and `Mod` round down on Index. On other integers they truncate, as in C, and a zero
///   divisor gives 0. `Mod` on floats is C's fmod.
/// - `Min` and `Max` give NaN if either side is NaN. `Pow` takes floats only.
/// - `And` and `Or` evaluate both sides.
/// - `Checked(i, n)` is `i` if 0 <= i < n. Otherwise it is 0, and the kernel reports a failure.
enum class BinaryOp : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Min,
  Max,
  Pow,
  Checked,
  And,
  Or,
  Eq,
  Ne,
  Lt,
  Le
};

constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::Eq; }
constexpr bool is_additive(BinaryOp op) { return op == BinaryOp::Add || op == BinaryOp::Sub; }
constexpr bool is_rounding(UnaryOp op) { return op >= UnaryOp::Floor; }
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
/// Only the chosen side is evaluated, so the condition may guard a load.
struct Select {
  Expr condition, if_true, if_false;
};
/// Converts to the node's type, as `fit` does. Any non-zero value is a true Bool.
struct Cast {
  Expr value;
};
struct Load {
  Tensor tensor;
  Indices indices;
};

struct ExprNode {
  using Kind = std::variant<Constant, Variable, Unary, Binary, Select, Cast, Load>;
  Kind kind;
  DType type;
  Interval range;
  size_t hash;
};

inline DType Expr::type() const { return node_->type; }
inline const Interval& Expr::range() const { return node_->range; }
template <class Kind>
const Kind* Expr::as() const {
  return std::get_if<Kind>(&node_->kind);
}

// The builders check types, which must match exactly, and fold constants.
Expr constant(DType type, Scalar value);
Expr unary(UnaryOp op, const Expr& a);
Expr binary(BinaryOp op, const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr cast(DType type, const Expr& value);

inline Expr boolean(bool value) { return constant(DType::Bool, int64_t{value ? 1 : 0}); }
inline Expr operator-(const Expr& a) { return unary(UnaryOp::Neg, a); }
inline Expr operator!(const Expr& a) { return unary(UnaryOp::Not, a); }
inline Expr operator+(const Expr& a, const Expr& b) { return binary(BinaryOp::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(BinaryOp::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(BinaryOp::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(BinaryOp::Div, a, b); }
inline Expr operator%(const Expr& a, const Expr& b) { return binary(BinaryOp::Mod, a, b); }
inline Expr operator&&(const Expr& a, const Expr& b) { return binary(BinaryOp::And, a, b); }
inline Expr operator||(const Expr& a, const Expr& b) { return binary(BinaryOp::Or, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return binary(BinaryOp::Lt, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return binary(BinaryOp::Le, a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr equal(const Expr& a, const Expr& b) { return binary(BinaryOp::Eq, a, b); }
inline Expr not_equal(const Expr& a, const Expr& b) { return binary(BinaryOp::Ne, a, b); }
inline Expr minimum(const Expr& a, const Expr& b) { return binary(BinaryOp::Min, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return binary(BinaryOp::Max, a, b); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

/// The product of the extents, simplified.
Expr element_count(const Shape& shape);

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
