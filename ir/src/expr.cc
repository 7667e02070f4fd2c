#include <algorithm>
#include <atomic>
#include <bit>

#include "fold.h"
#include "hone/core/fail.h"
#include "hone/core/overloaded.h"
#include "hone/core/scalar.h"
#include "hone/ir/nodes.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/ir/symbols.h"

namespace hone {

struct TensorNode {
  std::string name;
  uint64_t id;
  DType type;
  std::vector<DType> fields;
  Shape shape;
  std::vector<Expr> strides;
  bool dense;
};

namespace {

uint64_t next_id() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

template <class... Parts>
size_t hash_of(Parts... parts) {
  size_t hash = 0;
  ((hash = (std::rotl(hash, 23) ^ static_cast<size_t>(parts)) * 0x9e3779b97f4a7c15), ...);
  return hash;
}

uint64_t pattern_of(Scalar value) {
  return std::visit([](auto number) { return std::bit_cast<uint64_t>(number); }, value);
}

std::shared_ptr<const ExprNode> make_node(ExprNode::Kind kind, DType type, Interval range,
                                          size_t hash) {
  if (type == DType::Bool && !range.is_point()) range = {0, 1};
  hash = hash_of(hash, kind.index(), type);
  return std::make_shared<const ExprNode>(ExprNode{std::move(kind), type, range, hash});
}

std::shared_ptr<const ExprNode> constant_node(DType type, Scalar value) {
  const bool bounded = type == DType::Index || type == DType::Bool;
  const Interval range = bounded ? Interval::point(std::get<int64_t>(value)) : Interval{};
  return make_node(Constant{value}, type, range, pattern_of(value));
}

Expr variable(std::string name, std::optional<Expr> extent, Interval range = {.min = 1}) {
  if (extent) {
    require(extent->type() == DType::Index, "the extent of {} is not an index", name);
    range = {0, std::max<int64_t>(0, (extent->range() + Interval::point(-1)).max)};
  }
  const uint64_t id = next_id();
  return Expr(make_node(Variable{std::move(name), id, std::move(extent)}, DType::Index, range, id));
}

Interval range_of(BinaryOp op, const Interval& a, const Interval& b) {
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a + -b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div: return a / b;
    case BinaryOp::Mod: return a % b;
    case BinaryOp::Min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case BinaryOp::Max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case BinaryOp::Checked: return {0, std::max<int64_t>(1, (b + Interval::point(-1)).max)};
    case BinaryOp::BitAnd:
    case BinaryOp::BitOr:
    case BinaryOp::BitXor: {
      if (a.min < 0 || b.min < 0 || !a.has_max() || !b.has_max()) return {};
      const auto highest = static_cast<uint64_t>(std::max(a.max, b.max));
      return {0, static_cast<int64_t>(std::bit_ceil(highest + 1)) - 1};
    }
    case BinaryOp::ShiftRight: return a.min < 0 ? Interval{} : Interval{0, a.max};
    default: return {};
  }
}

bool accepts(BinaryOp op, DType type) {
  if (type == DType::Tuple) return false;
  if (is_bitwise(op)) return type != DType::Bool && !is_float(type);
  if (op == BinaryOp::And || op == BinaryOp::Or) return type == DType::Bool;
  if (op == BinaryOp::Pow) return is_float(type);
  if (op == BinaryOp::Checked) return type == DType::Index;
  return type != DType::Bool || op == BinaryOp::Min || op == BinaryOp::Max || is_comparison(op);
}

/// The result, if an integer constant on one side leaves nothing to compute.
std::optional<Expr> trivial_result(BinaryOp op, const Expr& a, const Expr& b) {
  const auto x = a.as_int();
  const auto y = b.as_int();
  switch (op) {
    case BinaryOp::Add:
      if (x == 0) return b;
      [[fallthrough]];
    case BinaryOp::Sub: return y == 0 ? std::optional(a) : std::nullopt;
    case BinaryOp::Div: return y == 1 ? std::optional(a) : std::nullopt;
    case BinaryOp::Mul:
    case BinaryOp::And:
      if (x == 1 || y == 0) return b;
      return x == 0 || y == 1 ? std::optional(a) : std::nullopt;
    case BinaryOp::Or:
      if (x == 0 || y == 1) return b;
      return x == 1 || y == 0 ? std::optional(a) : std::nullopt;
    default: return std::nullopt;
  }
}

template <class T>
int order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}
int order(const Expr& a, const Expr& b) { return compare(a, b); }
int order(const Indices& a, const Indices& b) {
  if (a.size() != b.size()) return order(a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (const int result = compare(a[i], b[i])) return result;
  }
  return 0;
}
/// Orders by the first pair of arguments that differ.
template <class T, class... Rest>
  requires(sizeof...(Rest) > 0)
int order(const T& a, const T& b, const Rest&... rest) {
  const int result = order(a, b);
  return result != 0 ? result : order(rest...);
}

bool can_be_field(DType type) { return type != DType::Tuple && type != DType::Index; }

size_t hash_of_list(const std::vector<Expr>& exprs) {
  size_t hash = 0;
  for (const Expr& expr : exprs) hash = hash_of(hash, expr.node().hash);
  return hash;
}

std::vector<Expr> dense_strides(const Shape& shape) {
  std::vector<Expr> strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = simplify(strides[i] * shape[i]);
  return strides;
}

}  // namespace

std::shared_ptr<const ExprNode> Expr::index_node(int64_t value) {
  // Small constants are made all the time. A cache for each thread avoids contended counts.
  constexpr int64_t cached = 129;
  if (value < 0 || value >= cached) return constant_node(DType::Index, value);
  thread_local std::array<std::shared_ptr<const ExprNode>, cached> cache;
  auto& node = cache[static_cast<size_t>(value)];
  if (!node) node = constant_node(DType::Index, value);
  return node;
}

DType Expr::type() const { return node_->type; }

std::optional<int64_t> Expr::as_int() const {
  const auto* literal = as<Constant>();
  if (literal == nullptr || is_float(type())) return std::nullopt;
  return std::get<int64_t>(literal->value);
}

bool operator==(const Expr& a, const Expr& b) {
  return a.node().hash == b.node().hash && compare(a, b) == 0;
}

int compare(const Expr& a, const Expr& b) {
  if (a.is(b)) return 0;
  if (const int result = order(a.node().kind.index(), b.node().kind.index(), a.type(), b.type())) {
    return result;
  }
  const Overloaded fields{
      [](const Constant& x, const Constant& y) {
        return order(pattern_of(x.value), pattern_of(y.value));
      },
      [](const Variable& x, const Variable& y) { return order(x.id, y.id); },
      [](const Unary& x, const Unary& y) { return order(x.op, y.op, x.a, y.a); },
      [](const Binary& x, const Binary& y) { return order(x.op, y.op, x.a, y.a, x.b, y.b); },
      [](const Select& x, const Select& y) {
        return order(x.condition, y.condition, x.if_true, y.if_true, x.if_false, y.if_false);
      },
      [](const Cast& x, const Cast& y) { return order(x.value, y.value); },
      [](const Load& x, const Load& y) {
        return order(x.tensor.id(), y.tensor.id(), x.indices, y.indices);
      },
      [](const Tuple& x, const Tuple& y) { return order(x.fields, y.fields); },
      [](const Field& x, const Field& y) {
        return order(x.position, y.position, x.tuple, y.tuple);
      },
      [](const Update& x, const Update& y) {
        return order(x.initial, y.initial, x.axes, y.axes, x.positions, y.positions, x.term,
                     y.term);
      },
      [](const SameAddress& x, const SameAddress& y) { return order(x.a, y.a, x.b, y.b); }};
  return std::visit([&]<class Kind>(const Kind& x) { return fields(x, *b.as<Kind>()); },
                    a.node().kind);
}

Var::Var(std::string name, Expr extent) : Expr(variable(std::move(name), std::move(extent))) {}

Var Var::symbol(std::string name) { return Var(variable(std::move(name), std::nullopt)); }

Var symbol_within(std::string name, Interval range) {
  return Var::from(variable(std::move(name), std::nullopt, range)).value();
}

std::optional<Var> Var::from(const Expr& expr) {
  if (expr.as<Variable>() == nullptr) return std::nullopt;
  return Var(expr);
}

const std::string& Var::name() const { return as<Variable>()->name; }
uint64_t Var::id() const { return as<Variable>()->id; }
bool Var::is_symbol() const { return !as<Variable>()->extent; }

const Expr& Var::extent() const {
  const std::optional<Expr>& extent = as<Variable>()->extent;
  if (!extent) fail<Bug>("symbol {} has no extent", name());
  return *extent;
}

Tensor::Tensor(std::string name, DType type, Shape shape, std::vector<Expr> strides)
    : Tensor(std::move(name), type, {}, std::move(shape), std::move(strides)) {}

Tensor Tensor::of_tuples(std::string name, std::vector<DType> fields, Shape shape,
                         std::vector<Expr> strides) {
  return {std::move(name), DType::Tuple, std::move(fields), std::move(shape), std::move(strides)};
}

Tensor Tensor::holding(std::string name, const Expr& value, Shape shape) {
  return {std::move(name), value.type(), fields_of(value), std::move(shape), {}};
}

Tensor Tensor::alike(std::string name, Shape shape, std::vector<Expr> strides) const {
  return {std::move(name), type(), fields(), std::move(shape), std::move(strides)};
}

Tensor::Tensor(std::string name, DType type, std::vector<DType> fields, Shape shape,
               std::vector<Expr> strides) {
  require((type == DType::Tuple) != fields.empty() && std::ranges::all_of(fields, can_be_field),
          "tensor {} holds tuples, so it needs fields that are neither tuples nor indices", name);
  for (Expr& extent : shape) {
    extent = simplify(extent);
    require(extent.type() == DType::Index && extent.range().max >= 0,
            "tensor {} cannot have an extent of {}", name, extent);
  }
  const std::vector<Expr> dense = dense_strides(shape);
  if (strides.empty()) strides = dense;
  require(strides.size() == shape.size(), "tensor {} has {} dimensions but {} strides", name,
          shape.size(), strides.size());
  // The stride of a unit dimension means nothing, and must not tell equal tensors apart.
  for (size_t i = 0; i < shape.size(); ++i) {
    strides[i] = shape[i] == 1 ? dense[i] : simplify(strides[i]);
  }
  const bool is_dense = strides == dense;
  node_ = std::make_shared<const TensorNode>(TensorNode{std::move(name), next_id(), type,
                                                        std::move(fields), std::move(shape),
                                                        std::move(strides), is_dense});
}

const std::string& Tensor::name() const { return node_->name; }
uint64_t Tensor::id() const { return node_->id; }
DType Tensor::type() const { return node_->type; }
const std::vector<DType>& Tensor::fields() const { return node_->fields; }
const Shape& Tensor::shape() const { return node_->shape; }
const std::vector<Expr>& Tensor::strides() const { return node_->strides; }
bool Tensor::is_dense() const { return node_->dense; }

Expr Tensor::span() const {
  Expr count = element_count(shape());
  if (is_dense() || count == 0) return count;
  Indices last;
  for (const Expr& extent : shape()) last.push_back(extent - 1);
  return simplify(offset(last) + 1);
}

Expr Tensor::offset(const Indices& indices) const {
  Expr sum = 0;
  for (size_t i = 0; i < rank(); ++i) sum = sum + indices.at(i) * strides()[i];
  return simplify(sum);
}

Expr Tensor::operator()(Indices indices) const {
  require(indices.size() == rank(), "tensor {} has {} dimensions but is given {} indices", name(),
          rank(), indices.size());
  size_t hash = id();
  for (const Expr& index : indices) {
    require(index.type() == DType::Index, "tensor {} is indexed by {}, which is not an index",
            name(), index);
    hash = hash_of(hash, index.node().hash);
  }
  return Expr(make_node(Load{*this, std::move(indices)}, type(), {}, hash));
}

Expr constant(DType type, Scalar value) {
  require(type != DType::Tuple, "a tuple is no single number");
  value = fit(value, type);
  return type == DType::Index ? Expr(std::get<int64_t>(value)) : Expr(constant_node(type, value));
}

Expr unary(UnaryOp op, const Expr& a) {
  const DType type = a.type();
  require(type != DType::Tuple && (op == UnaryOp::Not) == (type == DType::Bool) &&
              (op < UnaryOp::Sqrt || is_float(type)),
          "{} does not apply to {}, of type {}", to_string(op), a, type);
  if (const auto* x = a.as<Constant>()) return constant(type, fold(op, type, x->value));
  if (type == DType::Index) return op == UnaryOp::Neg ? 0 - a : maximum(a, 0 - a);
  return Expr(make_node(Unary{op, a}, type, {}, hash_of(op, a.node().hash)));
}

Expr binary(BinaryOp op, const Expr& a, const Expr& b) {
  const DType type = a.type();
  if (type != b.type() || !accepts(op, type)) {
    fail<Refusal>("{} does not apply to {} and {}, of types {} and {}", to_string(op), a, b, type,
                  b.type());
  }
  const DType result = is_comparison(op) ? DType::Bool : type;
  const auto* x = a.as<Constant>();
  const auto* y = b.as<Constant>();
  // A check that fails must do so only if it is reached.
  if (x != nullptr && y != nullptr && op != BinaryOp::Checked) {
    return constant(result, fold(op, type, x->value, y->value));
  }
  if (auto trivial = trivial_result(op, a, b)) return *trivial;
  const Interval range = result == DType::Index ? range_of(op, a.range(), b.range()) : Interval{};
  return Expr(
      make_node(Binary{op, a, b}, result, range, hash_of(op, a.node().hash, b.node().hash)));
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  require(condition.type() == DType::Bool && have_same_type(if_true, if_false),
          "cannot select between {} and {} by {}", if_true.type(), if_false.type(),
          condition.type());
  if (const auto known = condition.as_int()) return *known != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return Expr(make_node(Select{condition, if_true, if_false}, if_true.type(),
                        hull(if_true.range(), if_false.range()),
                        hash_of(condition.node().hash, if_true.node().hash, if_false.node().hash)));
}

Expr cast(DType type, const Expr& value) {
  if (value.type() == type) return value;
  require(type != DType::Tuple && value.type() != DType::Tuple, "cannot cast {} to {}", value,
          type);
  if (const auto* x = value.as<Constant>()) {
    return constant(type, fold_cast(value.type(), type, x->value));
  }
  const auto* inner = value.as<Cast>();
  if (inner != nullptr && value.type() == DType::I64 && inner->value.type() == DType::Index) {
    return cast(type, inner->value);
  }
  return Expr(make_node(Cast{value}, type, {}, value.node().hash));
}

Expr tuple_of(std::vector<Expr> fields) {
  require(!fields.empty() && std::ranges::all_of(fields, can_be_field, &Expr::type),
          "a tuple needs fields that are neither tuples nor indices, and {} are not so", fields);
  const size_t hash = hash_of_list(fields);
  return Expr(make_node(Tuple{std::move(fields)}, DType::Tuple, {}, hash));
}

Expr field(const Expr& tuple, size_t position) {
  const std::vector<DType> types = fields_of(tuple);
  require(position < types.size() && tuple.as<Update>() == nullptr, "{} has no field {}", tuple,
          position);
  if (const auto* listed = tuple.as<Tuple>()) return listed->fields[position];
  if (const auto* choice = tuple.as<Select>()) {
    return select(choice->condition, field(choice->if_true, position),
                  field(choice->if_false, position));
  }
  return Expr(
      make_node(Field{tuple, position}, types[position], {}, hash_of(position, tuple.node().hash)));
}

std::vector<DType> fields_of(const Expr& expr) {
  if (expr.type() != DType::Tuple) return {};
  if (const auto* load = expr.as<Load>()) return load->tensor.fields();
  if (const auto* choice = expr.as<Select>()) return fields_of(choice->if_true);
  if (const auto* update = expr.as<Update>()) return fields_of(update->term);
  std::vector<DType> types;
  std::ranges::transform(expr.as<Tuple>()->fields, std::back_inserter(types), &Expr::type);
  return types;
}

bool have_same_type(const Expr& a, const Expr& b) {
  return a.type() == b.type() && fields_of(a) == fields_of(b);
}

Expr make_update(Update update) {
  const auto is_index = [](const Expr& expr) { return expr.type() == DType::Index; };
  require(have_same_type(update.initial, update.term), "cannot update {} with {}, of another type",
          update.initial, update.term);
  require(
      update.axes.size() == update.positions.size() && std::ranges::all_of(update.axes, is_index) &&
          std::ranges::all_of(update.positions, is_index),
      "an update needs an index for each of {}, and is given {}", update.axes, update.positions);
  const DType type = update.term.type();
  const size_t hash =
      hash_of(update.initial.node().hash, hash_of_list(update.positions), update.term.node().hash);
  return Expr(make_node(std::move(update), type, {}, hash));
}

Expr same_address(const Expr& a, const Expr& b) {
  require(a.as<Load>() != nullptr && b.as<Load>() != nullptr, "{} or {} has no address", a, b);
  return Expr(make_node(SameAddress{a, b}, DType::Bool, {}, hash_of(a.node().hash, b.node().hash)));
}

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr& extent : shape) count = count * extent;
  return simplify(count);
}

}  // namespace hone
