#include "evaluator.h"

#include <algorithm>
#include <set>

#include "float_sizes.h"
#include "formula.h"
#include "hone/ir/symbols.h"

namespace hone {
namespace {

constexpr int64_t max_evaluated_terms = 4096;    // for one tensor
constexpr int64_t max_steps = int64_t{1} << 24;  // nodes of formulas, for the whole model
constexpr size_t max_element_nodes = 256;
constexpr int64_t max_read_elements = 64;  // of a tensor, while the model runs

int64_t term_count(const Tensor& tensor, const Shape& reduced = {}) {
  const std::optional<int64_t> count =
      (element_count(tensor.shape()) * element_count(reduced)).as_int();
  require(count && *count <= max_evaluated_terms,
          "'{}' decides a shape, so it needs a fixed size of at most {} elements", tensor.name(),
          max_evaluated_terms);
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

/// Whether the runtime can give symbols the values of its elements.
bool is_readable(const Tensor& tensor) {
  return (is_shape_integer(tensor.type()) || tensor.type() == DType::Bool) &&
         element_count(tensor.shape()).as_int().value_or(INT64_MAX) <= max_read_elements;
}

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

bool uses_values(const Expr& expr) {
  return std::ranges::any_of(variables_in(expr),
                             [](const Var& var) { return var.range().min < 0; });
}

bool is_size_formula(const Expr& expr) {
  bool is_plain = true;
  visit(expr, [&](const Expr& part) {
    const auto* node = part.as<Binary>();
    is_plain = is_plain && (part.type() == DType::Index || part.type() == DType::Bool) &&
               part.as<Load>() == nullptr && part.as<Cast>() == nullptr &&
               (node == nullptr || (node->op != BinaryOp::Checked && !is_bitwise(node->op)));
  });
  return is_plain;
}

void Evaluator::note(const Stage& stage) {
  for (const Tensor& input : stage.inputs()) {
    if (varies(input)) return note_varying(stage.tensor, causes_.at(input));
  }
}

const std::vector<Expr>& Evaluator::elements_of(const Tensor& tensor) {
  if (varies(tensor) && !is_empty(tensor.shape())) {
    fail<Refusal>("'{}' must be known when compiling, but depends on {}", tensor.name(),
                  causes_.at(tensor));
  }
  return trace(tensor);
}

std::vector<Expr> Evaluator::sizes_in(const Tensor& tensor) {
  const auto as_sizes = [&](const std::vector<Expr>& values) -> std::optional<std::vector<Expr>> {
    std::vector<Expr> sizes;
    for (const Expr& value : values) {
      const auto size = value.type() == DType::Bool ? std::optional(value) : as_index(value);
      if (!size || !is_size_formula(*size)) return std::nullopt;
      sizes.push_back(*size);
    }
    return sizes;
  };
  try {
    if (auto sizes = as_sizes(trace(tensor))) return std::move(*sizes);
  } catch (const Refusal&) {
    if (!is_readable(tensor)) throw;
  }
  read_when_running(tensor);
  return as_sizes(elements.at(tensor)).value();
}

/// Whether a tensor that varies is best worked out from the small ones that it reads, so that
/// `start + 4` stays 4 more than `start`.
bool Evaluator::is_traceable(const Tensor& tensor) const {
  if (!positions_.contains(tensor)) return false;
  const Stage& stage = graph_.definitions[positions_.at(tensor)].stage;
  return is_elementwise(stage) && !is_gather(stage) &&
         std::ranges::all_of(stage.inputs(), [&](const Tensor& input) {
           return !varies(input) || is_readable(input);
         });
}

void Evaluator::read_when_running(const Tensor& tensor) {
  require(is_readable(tensor),
          "'{}' decides a shape, so it must hold a fixed number of integers, and at most {}",
          tensor.name(), max_read_elements);
  const bool is_flag = tensor.type() == DType::Bool;
  const Interval range = is_flag ? Interval{0, 1} : Interval{};
  const auto input = std::ranges::find(graph_.inputs, tensor);
  const int64_t count = term_count(tensor);
  const bool is_input = input != graph_.inputs.end();
  std::vector<Var> own;
  std::vector<Var>& symbols =
      is_input ? variants_.value_symbols[input - graph_.inputs.begin()] : own;
  while (std::ssize(symbols) < count) {
    const std::string name =
        tensor.name() + (count == 1 ? "" : fmt::format("[{}]", symbols.size()));
    symbols.push_back(is_input ? symbol_within(name, range) : assumptions_.new_symbol(name, range));
  }
  if (is_input) std::ranges::copy(symbols, std::back_inserter(graph_.symbols));
  std::vector<Expr> values;
  values.reserve(symbols.size());
  for (const Var& symbol : symbols)
    values.push_back(is_flag ? not_equal(symbol, 0) : cast(tensor.type(), symbol));
  graph_.controls.push_back({control::Read{symbols}, {tensor}});
  elements.insert_or_assign(tensor, std::move(values));
}

const std::vector<Expr>& Evaluator::trace(const Tensor& tensor) {
  std::set<size_t> needed;
  for (std::vector<Tensor> pending{tensor}; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    if (elements.contains(next)) continue;
    if (is_empty(next.shape())) {
      elements.try_emplace(next);
    } else if (const auto source = graph_.sources.find(next); source != graph_.sources.end()) {
      term_count(next);
      elements.emplace(next, constants_of(source->second.read()));
      graph_.built_in.push_back(source->second);
    } else if (varies(next) && !is_traceable(next)) {
      read_when_running(next);
    } else {
      require(positions_.contains(next), "'{}' depends on itself", next.name());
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
      evaluate(stage, elements[stage.tensor]);
    } catch (const Refusal&) {
      elements.erase(stage.tensor);
      throw;
    }
  }
  return elements.at(tensor);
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

void Evaluator::evaluate(const Stage& stage, std::vector<Expr>& values) {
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
      if (is_first) values.push_back(term);
      if (!is_first) values.back() = lift(combine(stage, values.back(), term));
      continue;
    }
    if (is_first) values.push_back(at_point(update->initial));
    Expr is_hit = boolean(true);
    for (size_t i = 0; i < update->axes.size(); ++i)
      is_hit = is_hit && at_point(equal(update->axes[i], update->positions[i]));
    values.back() = lift(
        select(is_hit, lift(combine(stage, values.back(), at_point(update->term))), values.back()));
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
  const std::vector<Expr>& values = elements.at(load.tensor);
  const int64_t offset = load.tensor.offset(load.indices).as_int().value_or(-1);
  require(0 <= offset && offset < std::ssize(values),
          "'{}' decides a shape, but is read at a position that is unknown or out of range",
          load.tensor.name());
  return values[static_cast<size_t>(offset)];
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
    const bool truncates = is_float(conversion->value.type()) && type == DType::I64;
    if (const auto whole = truncates ? rounded(conversion->value, {}) : std::nullopt) {
      return cast(type, *whole);
    }
  } else if (is_float(type) && rounds_to_whole(expr)) {
    const auto& [op, real] = *expr.as<Unary>();
    if (const auto whole = rounded(real, op)) return cast(type, *whole);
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

/// `real` rounded as `rounding` says, or else towards zero, if integer arithmetic can tell that.
std::optional<Expr> Evaluator::rounded(const Expr& real, std::optional<UnaryOp> rounding) {
  if (rounding == UnaryOp::Round) return std::nullopt;
  const auto whole = [this](const Expr& part) { return as_index(part); };
  const std::optional<Fraction> fraction = as_fraction(real, whole, assumptions_);
  if (!fraction) return std::nullopt;
  const auto& [top, bottom] = *fraction;
  if (!rounding) return simplify(truncated_quotient(top, bottom));
  return simplify(rounding == UnaryOp::Floor ? top / bottom : ceil_div(top, bottom));
}

/// ONNX's integers divide towards zero, and indices downwards.
Expr Evaluator::truncated_quotient(const Expr& a, const Expr& b) {
  if (assumptions_.knows_at_most(b, -1)) return -truncated_quotient(a, -b);
  assumptions_.assume_at_most(1, b);
  const auto positive_part = [&](const Expr& x) { return assumptions_.decided(maximum(x, 0)); };
  return positive_part(a) / b - positive_part(-a) / b;
}

}  // namespace hone
