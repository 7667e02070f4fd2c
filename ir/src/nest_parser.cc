// Reads what nest_printer.cc writes.
#include <utility>

#include "hone/ir/parser.h"
#include "hone/ir/printer.h"
#include "line_reader.h"

namespace hone {
namespace {

class NestParser : LineReader {
 public:
  NestParser(std::string_view text, std::span<const Instruction> instructions)
      : unread_(text), instructions_(instructions) {}

  LoopNest parse() {
    try {
      if (!next_line(0, "kernel(")) fail("it does not start with 'kernel('");
      LoopNest nest = parameters();
      nest.body = body(0);
      if (unread_.empty()) return nest;
      ++number_;
      fail("it is indented wrongly");
    } catch (const Error& error) {
      fail("cannot read line {} of a loop nest: {}", std::max(number_, 1), error.what());
    }
  }

 private:
  /// Moves to the next line, and past `start`, if it lies at `depth` and begins with that.
  bool next_line(size_t depth, std::string_view start = "") {
    if (unread_.find_first_not_of(' ') != 2 * depth ||
        !unread_.substr(2 * depth).starts_with(start))
      return false;
    const std::string_view line = unread_.substr(0, unread_.find('\n'));
    unread_.remove_prefix(std::min(line.size() + 1, unread_.size()));
    rest_ = line.substr(2 * depth + start.size());
    ++number_;
    return true;
  }

  LoopNest parameters() {
    LoopNest nest;
    makes_symbols_ = true;  // They are listed after the shapes that use them.
    for (bool is_first = true; !accept(")"); is_first = false) {
      if (!is_first) expect(",");
      if (const size_t length = peek().size(); !rest_.substr(length).starts_with(':')) {
        nest.symbols.push_back(variable(word()));
        continue;
      }
      nest.buffers.push_back(tensor());
      if (accept("by value")) nest.by_value.push_back(nest.buffers.back());
    }
    makes_symbols_ = false;
    return nest;
  }

  /// The colon that ends a line at `depth`, and the statements under it.
  Stmt body(size_t depth) {
    expect(":");
    expect_end();
    const Names<Tensor> outside = tensors_;
    Stmt inside = statements(depth + 1);
    tensors_ = outside;
    return inside;
  }

  Stmt statements(size_t depth) {
    constexpr int deepest = 1000;
    if (++nesting_ > deepest) fail("statements are nested more than {} deep", deepest);
    std::vector<Stmt> all;
    while (next_line(depth)) {
      all.push_back(statement(depth));
      expect_end();
    }
    --nesting_;
    return sequence(all);
  }

  Stmt statement(size_t depth) {
    if (const size_t length = peek().size(); rest_.substr(length).starts_with('[')) return store();
    const std::string_view keyword = word();
    if (keyword == "for") return loop(LoopKind::Serial, depth);
    if (const auto kind = find_named<LoopKind>(loop_kind_names, keyword)) {
      expect("for");
      return loop(*kind, depth);
    }
    if (keyword == "if") return branch(depth);
    if (keyword == "allocate") return allocation(depth);
    if (keyword == "call") return intrinsic();
    if (keyword == "invoke") return invocation(depth);
    if (keyword == "barrier") return Barrier{};
    if (keyword == "commit") return Commit{queue()};
    if (keyword == "wait") return Wait{number(), queue()};
    if (keyword == "fence") return Fence{scope()};
    if (keyword == "producer") return roles(depth);
    if (keyword == "turn") return turn(depth);
    if (keyword != "prefetch") fail("'{}' starts no known kind of statement", keyword);
    const auto [tensor, indices] = element();
    return Prefetch{tensor, indices};
  }

  Stmt store() {
    const auto [tensor, indices] = element();
    std::optional<Reducer> reducer;
    for (const Reducer named : {Reducer::Sum, Reducer::Product, Reducer::Min, Reducer::Max}) {
      if (!reducer && accept(to_string(combiner(named)))) reducer = named;
    }
    expect("=");
    return Store{tensor, indices, expression(), reducer};
  }

  Stmt loop(LoopKind kind, size_t depth) {
    const Names<Var> outside = variables_;
    For parsed{bounded_variable(), kind};
    if (accept("depth")) parsed.depth = number();
    parsed.is_early = accept("early");
    for (bool has_more = accept("by"); has_more;) {
      const bool is_unnamed = accept(",");  // an operand that needs no load
      parsed.instructions.emplace_back(is_unnamed ? "" : word());
      has_more = is_unnamed || accept(",");
    }
    parsed.body = body(depth);
    variables_ = outside;
    return parsed;
  }

  Stmt branch(size_t depth) {
    If parsed{expression()};
    parsed.then = body(depth);
    if (next_line(depth, "else")) parsed.otherwise = body(depth);
    return parsed;
  }

  Stmt roles(size_t depth) {
    const Stmt producer = body(depth);
    if (!next_line(depth, "consumers")) fail("a producer has no consumers");
    return Roles{producer, body(depth)};
  }

  Stmt turn(size_t depth) {
    const Names<Var> outside = variables_;
    expect("of");
    const std::string ring(word());
    expect("at");
    const Turn parsed{ring, bounded_variable(), accept("bytes") ? number() : 0, body(depth)};
    variables_ = outside;
    return parsed;
  }

  Queue queue() { return accept("products") ? Queue::Products : Queue::Copies; }

  MemoryScope scope() {
    const std::string_view name = word();
    const auto found = find_named<MemoryScope>(scope_names, name);
    if (!found) fail("'{}' is no known scope", name);
    return *found;
  }

  Stmt allocation(size_t depth) {
    Allocate parsed{tensor()};
    if (accept("in")) parsed.scope = scope();
    if (accept("swizzled")) parsed.swizzle = number();
    if (accept("with")) parsed.map = index_map(parsed.tensor);
    expect_end();
    parsed.body = statements(depth);
    return parsed;
  }

  IndexMap index_map(const Tensor& tensor) {
    const Names<Var> outside = variables_;
    IndexMap map;
    expect("[");
    for (const Expr& extent : tensor.shape()) {
      if (!map.axes.empty()) expect(",");
      map.axes.push_back(declare(Var(std::string(word()), extent)));
    }
    expect("] at");
    map.slot = expression();
    expect("of");
    map.slots = number();
    if (accept("in thread")) map.owner = expression();
    variables_ = outside;
    return map;
  }

  Stmt intrinsic() {
    const std::string_view name = word();
    const auto row = std::ranges::find(instructions_, name, &Instruction::name);
    if (row == instructions_.end()) fail("'{}' is no known instruction", name);
    Intrinsic call{&*row};
    while (accept(call.operands.empty() ? "(" : ",")) call.operands.push_back(slice());
    expect(")");
    if (row->source != Instruction::Source::Slice) call.box.emplace();
    for (size_t i = 0; call.box && i < Box::lists.size(); ++i) {
      if (accept(Box::list_names.at(i))) (*call.box).*Box::lists.at(i) = list("[", "]");
    }
    return call;
  }

  /// "x[i * 4 + s] for s < 4", whose end must be read first.
  Slice slice() {
    constexpr std::string_view binder = " for ";
    const Names<Var> outside = variables_;
    const std::string_view whole = rest_;
    const size_t middle = whole.find(binder);
    if (middle == std::string_view::npos) fail("'for' is missing in '{}'", whole);
    rest_ = whole.substr(middle + binder.size());
    const Var slot = bounded_variable();
    const std::string_view after = std::exchange(rest_, whole.substr(0, middle));
    Slice parsed{slot, element()};
    expect_end();
    rest_ = after;
    variables_ = outside;
    return parsed;
  }

  Stmt invocation(size_t depth) {
    Invoke call{.routine = std::string(word())};
    expect("(");
    while (accept(call.addresses.empty() ? "&" : ", &")) call.addresses.push_back(element());
    expect(") on");
    call.numbers = list("[", "]");
    expect_end();
    while (next_line(depth, "with ")) {
      const std::string name(word());
      expect("= ");
      call.settings[name] = std::exchange(rest_, {});
    }
    if (next_line(depth, "as:")) call.definition = statements(depth + 1);
    return call;
  }

  Load element() {
    const Tensor tensor = known(tensors_, word());
    return *tensor(list("[", "]")).as<Load>();
  }

  int64_t number() {
    const Expr value = expression();
    if (!value.as_int()) fail("'{}' is not a number", value);
    return *value.as_int();
  }

  std::string_view unread_;
  std::span<const Instruction> instructions_;
  int number_ = 0;  // of the line in `rest_`
  int nesting_ = 0;
};

}  // namespace

LoopNest parse_loop_nest(std::string_view text, std::span<const Instruction> instructions) {
  return NestParser(text, instructions).parse();
}

}  // namespace hone
