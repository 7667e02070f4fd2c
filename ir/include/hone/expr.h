#pragma once
// Scalar expressions, from which formulas are written. A mistake in one throws `Refusal`.
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/array.h"

namespace hone {

struct ExprNode;
struct TensorNode;

/// The integers from `min` to `max`, inclusive. An end at plus or minus `infinity` is open.
struct Interval {
  static constexpr int64_t infinity = int64_t{1} << 61;
  int64_t min = -infinity;
  int64_t max = infinity;

  static Interval point(int64_t value);
  [[nodiscard]] bool is_point() const { return min == max; }
  [[nodiscard]] bool has_max() const { return max < infinity; }
  bool operator==(const Interval&) const = default;
};

/// A handle on an immutable scalar expression. `==` compares structure; `equal` builds a test.
class Expr {
 public:
  Expr() : Expr(0) {}
  /// An index constant. It is never a bool, so `a == b` cannot slip into a formula.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Expr(Integer index) : node_(index_node(static_cast<int64_t>(index))) {}  // NOLINT(*-explicit-*)

  [[nodiscard]] DType type() const;
  /// The value of an integer constant of any type.
  [[nodiscard]] std::optional<int64_t> as_int() const;

  friend bool operator==(const Expr& a, const Expr& b);

  // Hone's own, and no promise.
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}
  [[nodiscard]] const ExprNode& node() const { return *node_; }
  /// The values that an Index or Bool expression can take, given its variables' extents.
  [[nodiscard]] inline const Interval& range() const;
  template <class Kind>
  [[nodiscard]] const Kind* as() const;
  /// Whether both are the very same node.
  [[nodiscard]] bool is(const Expr& other) const { return node_ == other.node_; }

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
  /// Each element is a tuple of `fields`.
  static Tensor of_tuples(std::string name, std::vector<DType> fields, Shape shape,
                          std::vector<Expr> strides = {});
  /// A dense tensor whose elements are of the type of `value`.
  static Tensor holding(std::string name, const Expr& value, Shape shape);
  /// A new tensor with elements of the same type.
  [[nodiscard]] Tensor alike(std::string name, Shape shape, std::vector<Expr> strides = {}) const;

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] uint64_t id() const;
  [[nodiscard]] DType type() const;
  /// Empty unless its type is `Tuple`.
  [[nodiscard]] const std::vector<DType>& fields() const;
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
  Tensor(std::string name, DType type, std::vector<DType> fields, Shape shape,
         std::vector<Expr> strides);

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
/// - The bitwise operations take integers. A shift moves in zeros, or to the right a signed
///   integer's sign; a count that is negative or too large for the type moves every bit out.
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
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  And,
  Or,
  Eq,
  Ne,
  Lt,
  Le
};

/// A read of one element.
struct Load {
  Tensor tensor;
  Indices indices;
};

// The builders check types, which must match exactly, and fold constants.
Expr constant(DType type, Scalar value);
Expr unary(UnaryOp op, const Expr& a);
Expr binary(BinaryOp op, const Expr& a, const Expr& b);
/// Only the chosen side is evaluated, so the condition may guard a load.
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
/// Converts as a `Scalar` is converted. Any non-zero value is a true Bool.
Expr cast(DType type, const Expr& value);

/// Several values as one, none of them a tuple or an index. A tuple can be stored, selected and
/// reduced, and has no arithmetic.
Expr tuple_of(std::vector<Expr> fields);
Expr field(const Expr& tuple, size_t position);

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

/// Whether `var` appears in `expr`.
bool uses(const Expr& expr, const Var& var);
/// Each distinct load, in order of appearance.
std::vector<Load> loads_in(const Expr& expr);

std::string to_string(const Expr& expr);

}  // namespace hone
