#include "hone/ir/parser.h"

#include <algorithm>
#include <map>

#include "hone/core/fail.h"
#include "hone/core/parse_number.h"
#include "hone/core/scalar.h"
#include "spelling.h"

namespace hone {
namespace {

/// The position in `table` of the entry that has this name.
template <class Enum, class Table, class Projection = std::identity>
std::optional<Enum> find_named(const Table& table, std::string_view name, Projection text = {}) {
  const auto found = std::ranges::find(table, name, text);
  if (found == table.end()) return std::nullopt;
  return static_cast<Enum>(found - table.begin());
}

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

class Parser {
 public:
  void parse_line(std::string_view line) {
    rest_ = line;
    const std::string_view kind = word();
    if (kind == "symbol") {
      symbols_.push_back(declare(Var::symbol(std::string(word()))));
    } else if (kind == "operand" || kind == "constant") {
      operands_.push_back({tensor(), kind == "constant", accept("by value")});
    } else if (kind == "stage") {
      stages_.push_back(stage());
    } else if (kind == "result") {
      results_.push_back(known(tensors_, word()));
    } else {
      fail("'{}' starts no known kind of line", kind);
    }
    if (!peek().empty()) fail("'{}' is left over", rest_);
  }

  [[nodiscard]] Workload finish() const { return {operands_, stages_, results_, symbols_}; }

 private:
  template <class T>
  using Names = std::map<std::string, T, std::less<>>;

  template <class T>
  static const T& known(const Names<T>& names, std::string_view name) {
    const auto found = names.find(name);
    if (found == names.end()) fail("'{}' is not defined", name);
    return found->second;
  }

  Var declare(const Var& var) { return variables_.insert_or_assign(var.name(), var).first->second; }

  /// The next name, number or operator, which white space or punctuation ends.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.substr(0, std::max<size_t>(1, rest_.find_first_of(" ,:()[]")));
  }
  std::string_view word() {
    const std::string_view next = peek();
    rest_.remove_prefix(next.size());
    return next;
  }
  bool accept(std::string_view text) {
    if (peek().empty() || !rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  void expect(std::string_view text) {
    if (!accept(text)) fail("'{}' is missing before '{}'", text, rest_);
  }

  std::vector<Expr> list(std::string_view open, std::string_view close) {
    expect(open);
    std::vector<Expr> items;
    while (!accept(close)) {
      if (!items.empty()) expect(",");
      items.push_back(expression());
    }
    return items;
  }

  Tensor tensor() {
    const std::string name(word());
    expect(":");
    const std::optional<DType> type = parse_dtype(word());
    if (!type) fail("{} has no known type", name);
    Shape shape = list("[", "]");
    Tensor parsed(name, *type, std::move(shape), accept("strides") ? list("[", "]") : Shape());
    return tensors_.insert_or_assign(name, std::move(parsed)).first->second;
  }

  Stage stage() {
    Stage parsed{tensor()};
    parsed.axes = make_axes("i", parsed.tensor.shape());
    for (const Var& axis : parsed.axes) declare(axis);
    expect("at");
    if (list("[", "]") != as_indices(parsed.axes)) fail("its axes are not i0, i1, ...");
    expect("=");
    // `max(k0 < 8)` starts a reduction, and `max(a, b)` a formula.
    const std::string_view name = peek();
    const auto reducer = find_named<Reducer>(reducer_names, name);
    if (reducer && rest_.substr(name.size()).starts_with("(k0 <")) {
      parsed.reducer = *reducer;
      word();
      while (accept(parsed.reduced.empty() ? "(" : ",")) {
        const std::string axis(word());
        expect("<");
        parsed.reduced.push_back(declare(Var(axis, expression())));
      }
      expect(")");
    }
    parsed.value = expression();
    parsed.term_by_term = accept("term by term");
    return parsed;
  }

  /// Stops at an operator that binds less tightly than `context`.
  Expr expression(int context = disjunction) {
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

  Expr term() {
    if (peek() == "(") return arguments("(", 1)[0];
    const std::string_view name = word();
    if (name == "true" || name == "false") return boolean(name == "true");
    if (const auto index = parse_number<int64_t>(name)) return *index;
    if (rest_.starts_with('[')) return known(tensors_, name)(list("[", "]"));
    if (!rest_.starts_with('(')) return known(variables_, name);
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

  std::vector<Expr> arguments(std::string_view function, size_t count) {
    std::vector<Expr> given = list("(", ")");
    if (given.size() != count) fail("'{}' takes {}, not {} values", function, count, given.size());
    return given;
  }

  std::string_view rest_;
  int depth_ = 0;
  Names<Var> variables_;
  Names<Tensor> tensors_;
  std::vector<Var> symbols_;
  std::vector<Operand> operands_;
  std::vector<Stage> stages_;
  std::vector<Tensor> results_;
};

}  // namespace

Workload parse_workload(std::string_view text) {
  Parser parser;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    try {
      parser.parse_line(line);
    } catch (const Error& error) {
      fail("cannot read line {} of a workload: {}", number, error.what());
    }
  }
  return parser.finish();
}

}  // namespace hone
