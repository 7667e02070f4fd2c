#include "line_reader.h"

#include "hone/core/parse_number.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

std::optional<Expr> parse_literal(DType type, std::string_view word) {
  if (!is_float(type)) {
    if (const auto number = parse_number<int64_t>(word)) return constant(type, *number);
  } else if (type == DType::F64) {
    if (const auto number = parse_number<double>(word)) return constant(type, *number);
  } else if (const auto number = parse_number<float>(word)) {
    return constant(type, static_cast<double>(*number));
  }
  return std::nullopt;
}

}  // namespace

Var LineReader::variable(std::string_view name) {
  if (makes_symbols_ && !variables_.contains(name)) declare(Var::symbol(std::string(name)));
  return known(variables_, name);
}

Var LineReader::bounded_variable() {
  const std::string name(word());
  expect("<");
  return declare(Var(name, expression()));
}

void LineReader::expect_end() {
  if (!peek().empty()) fail("'{}' is left over", rest_);
}

Var LineReader::declare(const Var& var) {
  return variables_.insert_or_assign(var.name(), var).first->second;
}

std::string_view LineReader::peek() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
  return rest_.substr(0, std::max<size_t>(1, rest_.find_first_of(" ,:()[]")));
}
std::string_view LineReader::word() {
  const std::string_view next = peek();
  rest_.remove_prefix(next.size());
  return next;
}
bool LineReader::accept(std::string_view text) {
  if (peek().empty() || !rest_.starts_with(text)) return false;
  rest_.remove_prefix(text.size());
  return true;
}
void LineReader::expect(std::string_view text) {
  if (!accept(text)) fail("'{}' is missing before '{}'", text, rest_);
}

std::vector<Expr> LineReader::list(std::string_view open, std::string_view close) {
  expect(open);
  std::vector<Expr> items;
  while (!accept(close)) {
    if (!items.empty()) expect(",");
    items.push_back(expression());
  }
  return items;
}

Tensor LineReader::tensor() {
  const std::string name(word());
  expect(":");
  const DType held = type();
  std::vector<DType> fields;
  while (held == DType::Tuple && accept(fields.empty() ? "(" : ",")) fields.push_back(type());
  if (!fields.empty()) expect(")");
  const Shape shape = list("[", "]");
  const Shape strides = accept("strides") ? list("[", "]") : Shape();
  const Tensor parsed = fields.empty() ? Tensor(name, held, shape, strides)
                                       : Tensor::of_tuples(name, fields, shape, strides);
  return tensors_.insert_or_assign(name, parsed).first->second;
}

DType LineReader::type() {
  const std::string_view name = word();
  const std::optional<DType> named = parse_dtype(name);
  if (!named) fail("'{}' is no known type", name);
  return *named;
}

Expr LineReader::expression(int context) {
  constexpr int deepest = 2000;
  const int depth = depth_++;
  if (depth > deepest) fail("a formula is nested more than {} deep", deepest);
  Expr left = term();
  while (const auto op = find_named<BinaryOp>(binary_spellings, peek(), &Spelling::text)) {
    const Precedence precedence = binary_spellings.at(static_cast<size_t>(*op)).precedence;
    if (precedence < context) break;
    word();
    left = binary(*op, left, expression(precedence + 1));
    ++depth_;
  }
  depth_ = depth;
  return left;
}

Expr LineReader::term() {
  if (peek() == "(") return arguments("(", 1)[0];
  const std::string_view name = word();
  if (name == "true" || name == "false") return boolean(name == "true");
  if (const auto index = parse_number<int64_t>(name)) return *index;
  if (rest_.starts_with('[')) return known(tensors_, name)(list("[", "]"));
  if (!rest_.starts_with('(')) return variable(name);
  if (name == "tuple") return tuple_of(list("(", ")"));
  if (name == "update") return update();
  if (name == "field" || name == "same_address") {
    const std::vector<Expr> parts = arguments(name, 2);
    return name == "field" ? field(parts[0], parts[1].as_int().value_or(-1))
                           : same_address(parts[0], parts[1]);
  }
  if (const auto type = parse_dtype(name)) {
    const size_t end = rest_.find(')');
    const auto literal = parse_literal(*type, rest_.substr(1, end - 1));
    if (!literal || end == std::string_view::npos) return cast(*type, arguments(name, 1)[0]);
    rest_.remove_prefix(end + 1);
    return *literal;
  }
  if (const auto op = find_named<UnaryOp>(unary_names, name)) {
    return unary(*op, arguments(name, 1)[0]);
  }
  if (const auto op = find_named<BinaryOp>(binary_spellings, name, &Spelling::text)) {
    const std::vector<Expr> sides = arguments(name, 2);
    return binary(*op, sides[0], sides[1]);
  }
  if (name != "select") fail("'{}' is no known function", name);
  const std::vector<Expr> parts = arguments(name, 3);
  return select(parts[0], parts[1], parts[2]);
}

Expr LineReader::update() {
  Update parsed;
  expect("(");
  parsed.initial = expression();
  expect(",");
  parsed.axes = list("[", "]");
  expect("=");
  parsed.positions = list("[", "]");
  expect(",");
  parsed.term = expression();
  expect(")");
  return make_update(parsed);
}

std::vector<Expr> LineReader::arguments(std::string_view function, size_t count) {
  std::vector<Expr> given = list("(", ")");
  if (given.size() != count) fail("'{}' takes {}, not {} values", function, count, given.size());
  return given;
}

}  // namespace hone
