#include "hone/ir/parser.h"

#include "line_reader.h"

namespace hone {
namespace {

class Parser : LineReader {
 public:
  /// The first reading of a line. A scan may read a stage that stands after it.
  void declare_line(std::string_view line) {
    rest_ = line;
    const std::string_view kind = word();
    if (kind == "symbol") symbols_.push_back(declare(Var::symbol(std::string(word()))));
    if (kind == "stage") tensor();
  }

  void parse_line(std::string_view line) {
    rest_ = line;
    const std::string_view kind = word();
    if (kind == "symbol") {
      word();
    } else if (kind == "operand" || kind == "constant") {
      operands_.push_back({tensor(), kind == "constant", accept("by value")});
    } else if (kind == "stage") {
      stages_.push_back(stage());
    } else if (kind == "result") {
      results_.push_back(known(tensors_, word()));
    } else {
      fail("'{}' starts no known kind of line", kind);
    }
    expect_end();
  }

  [[nodiscard]] Workload finish() const { return {operands_, stages_, results_, symbols_}; }

 private:
  Combiner combiner() {
    const Expr identity = expression();
    expect("by");
    return {identity, [&](const Expr& a, const Expr& b) {
              tensors_.insert_or_assign("a", a.as<Load>()->tensor);
              tensors_.insert_or_assign("b", b.as<Load>()->tensor);
              return expression();
            }};
  }

  Stage stage() {
    Stage parsed{known(tensors_, peek())};
    tensors_.insert_or_assign(tensor().name(), parsed.tensor);  // it stays the one declared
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
      while (accept(parsed.reduced.empty() ? "(" : ","))
        parsed.reduced.push_back(bounded_variable());
      expect(")");
    }
    parsed.value = expression();
    if (accept("from")) parsed.combiner = combiner();
    if (accept("scanning")) parsed.scan_axis = known(variables_, word());
    parsed.term_by_term = accept("term by term");
    return parsed;
  }

  std::vector<Var> symbols_;
  std::vector<Operand> operands_;
  std::vector<Stage> stages_;
  std::vector<Tensor> results_;
};

}  // namespace

Workload parse_workload(std::string_view text) {
  Parser parser;
  for (const auto read : {&Parser::declare_line, &Parser::parse_line}) {
    std::string_view rest = text;
    for (int number = 1; !rest.empty(); ++number) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      try {
        (parser.*read)(line);
      } catch (const Error& error) {
        fail("cannot read line {} of a workload: {}", number, error.what());
      }
    }
  }
  return parser.finish();
}

}  // namespace hone
