#include "evaluator.h"

#include <algorithm>
#include <set>

#include "formula.h"

namespace hone {
namespace {

constexpr int64_t max_terms = 4096;              // for one tensor
constexpr int64_t max_steps = int64_t{1} << 24;  // nodes of formulas, for the whole model
constexpr size_t max_element_nodes = 256;

int64_t term_count(const Tensor& tensor, const Shape& reduced = {}) {
  const std::optional<int64_t> count =
      (element_count(tensor.shape()) * element_count(reduced)).as_int();
  require(count && *count <= max_terms,
          "'{}' decides a shape, so it needs a fixed size of at most {} elements", tensor.name(),
          max_terms);
  return count.value_or(0);
}

std::vector<Expr> constants_of(const Array& array) {
  std::vector<Expr> elements;
  elements.reserve(static_cast<size_t>(array.size()));
  for (int64_t i = 0; i < array.size(); ++i) elements.push_back(constant(array.type, array.get(i)));
  return elements;
}

/// 1 where `condition` holds and 0 elsewhere, as arithmetic.
std::optional<Expr> indicator(const Expr& condition) {
  if (const auto known = condition.as_int()) return *known;
  if (const auto* negation = condition.as<Unary>()) {
    const std::optional<Expr> inner = indicator(negation->a);
    return inner ? std::optional(1 - *inner) : std::nullopt;
  }
  const auto* node = condition.as<Binary>();
  if (node == nullptr) return std::nullopt;
  const auto& [op, a, b] = *node;
  if (op == BinaryOp::And || op == BinaryOp::Or) {
    const std::optional<Expr> x = indicator(a);
    const std::optional<Expr> y = indicator(b);
    if (!x || !y) return std::nullopt;
    return op == BinaryOp::And ? minimum(*x, *y) : maximum(*x, *y);
  }
  if (a.type() != DType::Index) return std::nullopt;
  const auto is_positive = [](const Expr& x) { return minimum(maximum(x, 0), 1); };
  if (op == BinaryOp::Lt) return is_positive(b - a);
  if (op == BinaryOp::Le) return is_positive(b - a + 1);
  const Expr differ = is_positive(maximum(a - b, b - a));
  return op == BinaryOp::Ne ? differ : 1 - differ;
}

bool is_shape_integer(DType type) { return type == DType::I64 || type == DType::I32; }

/// Sums and products with such a number may wrap, which an index never does.
bool is_huge(const Expr& index) {
  const int64_t value = index.as_int().value_or(0);
  return value > max_elements || value < -max_elements;
}

}  // namespace

size_t node_count(const Expr& expr) {
  size_t count = 0;
  visit(expr, [&](const Expr& /*part*/) { ++count; });
  return count;
}

bool is_extent(const Expr& expr) {
  if (expr.type() != DType::Index) return false;
  if (const auto* node = expr.as<Binary>()) {
    return node->op != BinaryOp::Checked && is_extent(node->a) && is_extent(node->b);
  }
  return expr.as_int() || Var::from(expr);
}

const std::vector<Expr>& Evaluator::elements_of(const Tensor& tensor) {
  std::set<size_t> needed;
  for (std::vector<Tensor> pending{tensor}; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    if (elements_.contains(next)) continue;
    if (is_empty(next.shape())) {
      elements_.try_emplace(next);
    } else if (const auto source = graph_.sources.find(next); source != graph_.sources.end()) {
      term_count(next);
      elements_.emplace(next, constants_of(source->second.read()));
      graph_.built_in.push_back(source->second);
    } else {
      require(positions_.contains(next),
              "a shape, an axis or a branch depends on the values of input '{}'", next.name());
      const size_t position = positions_.at(next);
      require(!graph_.definitions[position].recurrence,
              "a shape, an axis or a branch depends on the steps of '{}'", next.name());
      if (!needed.insert(position).second) continue;
      std::ranges::copy(graph_.definitions[position].stage.inputs(), std::back_inserter(pending));
    }
  }
  for (const size_t position : needed) {
    const Stage& stage = graph_.definitions[position].stage;
    try {
      evaluate(stage, elements_[stage.tensor]);
    } catch (const Refusal&) {
      elements_.erase(stage.tensor);
      throw;
    }
  }
  return elements_.at(tensor);
}

std::optional<Expr> Evaluator::as_index(const Expr& element) {
  const DType type = element.type();
  if (type == DType::Index) return is_extent(element) ? std::optional(element) : std::nullopt;
  if (type == DType::Bool) return indicator(element);
  if (const auto* literal = element.as<Constant>()) {
    const Expr index = cast(DType::Index, element);
    const bool is_whole = to_double(literal->value) == static_cast<double>(*index.as_int());
    return is_whole && type != DType::U64 ? std::optional(index) : std::nullopt;
  }
  const auto* conversion = element.as<Cast>();
  if (conversion == nullptr || !is_extent(conversion->value)) return std::nullopt;
  if (type == DType::I32 || type == DType::F32) {
    const int64_t largest_exact = type == DType::I32 ? INT32_MAX : int64_t{1} << 24;
    assumptions_.assume_at_most(conversion->value, largest_exact);
    assumptions_.assume_at_most(-largest_exact, conversion->value);
  } else if (type != DType::I64 && type != DType::F64) {
    return std::nullopt;
  }
  return conversion->value;
}

void Evaluator::evaluate(const Stage& stage, std::vector<Expr>& elements) {
  const int64_t total = term_count(stage.tensor, extents_of(stage.reduced));
  steps_ += total * static_cast<int64_t>(node_count(stage.value));
  require(steps_ <= max_steps, "the model's shape arithmetic takes more than 2^24 steps");
  const int64_t terms = total / term_count(stage.tensor);
  const std::vector<Var> axes = all_axes(stage);

  const auto* update = stage.value.as<Update>();
  for (int64_t offset = 0; offset < total; ++offset) {
    const Indices indices = unflatten(offset, extents_of(axes));
    Substitution point;
    for (size_t i = 0; i < axes.size(); ++i) point.emplace(axes[i], indices[i]);
    const auto at_point = [&](const Expr& expr) { return fold(substitute(expr, point)); };
    const bool is_first = offset % terms == 0;
    if (update == nullptr) {
      const Expr term = at_point(stage.value);
      if (is_first) elements.push_back(term);
      if (!is_first) elements.back() = lift(combine(stage, elements.back(), term));
      continue;
    }
    if (is_first) elements.push_back(at_point(update->initial));
    Expr is_hit = boolean(true);
    for (size_t i = 0; i < update->axes.size(); ++i)
      is_hit = is_hit && at_point(equal(update->axes[i], update->positions[i]));
    elements.back() = lift(select(
        is_hit, lift(combine(stage, elements.back(), at_point(update->term))), elements.back()));
  }
}

Expr Evaluator::fold(const Expr& expr) {
  if (const auto* choice = expr.as<Select>()) {
    // The side not taken may read out of bounds.
    const Expr condition = fold(choice->condition);
    if (const auto known = condition.as_int()) {
      return fold(*known != 0 ? choice->if_true : choice->if_false);
    }
    return lift(select(condition, fold(choice->if_true), fold(choice->if_false)));
  }
  const Expr folded = map_children(expr, [&](const Expr& child) { return fold(child); });
  if (const auto* load = folded.as<Load>()) return look_up(*load);
  return lift(folded);
}

Expr Evaluator::look_up(const Load& load) const {
  const std::vector<Expr>& elements = elements_.at(load.tensor);
  const int64_t offset = load.tensor.offset(load.indices).as_int().value_or(-1);
  require(0 <= offset && offset < std::ssize(elements),
          "'{}' decides a shape, but is read at a position that is unknown or out of range",
          load.tensor.name());
  return elements[static_cast<size_t>(offset)];
}

/// Moves the operation at the top of `expr` under the casts of its children, where it simplifies.
///   i64(n) * 4  ->  i64(n * 4)
Expr Evaluator::lift(const Expr& expr) {
  if (expr.as<Constant>() != nullptr) return expr;
  require(node_count(expr) <= max_element_nodes, "a shape's formula has more than {} operations",
          max_element_nodes);
  const DType type = expr.type();
  if (const auto* node = expr.as<Binary>()) {
    if (node->a.type() == DType::Index) return simplify(assumptions_.decided(expr));
    if (is_shape_integer(node->a.type())) return lift(*node, expr);
  } else if (const auto* conversion = expr.as<Cast>()) {
    if (const auto index = as_index(conversion->value)) {
      return type == DType::Bool ? lift(not_equal(*index, 0)) : cast(type, simplify(*index));
    }
  } else if (!is_shape_integer(type) && type != DType::Index) {
    return expr;
  } else if (const auto* operation = expr.as<Unary>()) {
    if (const auto a = as_index(operation->a)) return cast(type, lift(unary(operation->op, *a)));
  } else if (const auto* choice = expr.as<Select>()) {
    const auto taken = indicator(choice->condition);
    const auto a = as_index(choice->if_true);
    const auto b = as_index(choice->if_false);
    if (taken && a && b && !is_huge(*a) && !is_huge(*b)) {
      return cast(type, simplify(*b + *taken * (*a - *b)));
    }
  }
  return expr;
}

Expr Evaluator::lift(const Binary& node, const Expr& otherwise) {
  const std::optional<Expr> a = as_index(node.a);
  const std::optional<Expr> b = as_index(node.b);
  if (!a || !b || (node.op <= BinaryOp::Mod && (is_huge(*a) || is_huge(*b)))) return otherwise;
  Expr result;
  if (node.op == BinaryOp::Div || node.op == BinaryOp::Mod) {
    if (b->as_int() == 0) return otherwise;
    result = truncated_quotient(*a, *b);
    if (node.op == BinaryOp::Mod) {
      result = assumptions_.knows_at_most(0, *a) && b->range().min > 0 ? *a % *b : *a - result * *b;
    }
  } else {
    result = binary(node.op, *a, *b);
  }
  return cast(otherwise.type(), lift(result));
}

/// ONNX's integers divide towards zero, and indices downwards.
Expr Evaluator::truncated_quotient(const Expr& a, const Expr& b) {
  if (assumptions_.knows_at_most(b, -1)) return -truncated_quotient(a, -b);
  assumptions_.assume_at_most(1, b);
  const auto positive_part = [&](const Expr& x) { return assumptions_.decided(maximum(x, 0)); };
  return positive_part(a) / b - positive_part(-a) / b;
}

}  // namespace hone
