// Statements as text. nest_parser.cc reads it back.
#include <algorithm>

#include "hone/ir/instruction.h"
#include "hone/ir/printer.h"
#include "spelling.h"

namespace hone {
namespace {

class NestPrinter {
 public:
  void print(const Stmt& stmt) {
    std::visit([&](const auto& node) { print(node); }, stmt.node().kind);
  }

  void print_under(const std::string& header, const Stmt& body) {
    line(header + ":");
    ++depth_;
    print(body);
    --depth_;
  }

  std::string text;

 private:
  void line(const std::string& content) { text += std::string(2 * depth_, ' ') + content + "\n"; }

  void print(const Block& block) {
    for (const Stmt& child : block.statements) print(child);
  }

  void print(const For& loop) {
    std::string header = "for " + bounded(loop.var);
    if (loop.kind != LoopKind::Serial) header = fmt::format("{} {}", loop.kind, header);
    if (loop.depth != 1) header += fmt::format(" depth {}", loop.depth);
    if (loop.is_early) header += " early";
    if (!loop.instructions.empty()) header += " by " + joined(loop.instructions, std::identity());
    print_under(header, loop.body);
  }

  void print(const Store& store) {
    line(fmt::format("{} {}= {}", Load{store.tensor, store.indices},
                     store.reducer ? to_string(combiner(*store.reducer)) : "", store.value));
  }

  void print(const If& branch) {
    print_under(fmt::format("if {}", branch.condition), branch.then);
    if (!is_empty(branch.otherwise)) print_under("else", branch.otherwise);
  }

  void print(const Allocate& allocation) {
    std::string header = "allocate " + to_string(allocation.tensor);
    if (allocation.scope != MemoryScope::Global) header += fmt::format(" in {}", allocation.scope);
    if (allocation.swizzle > 0) header += fmt::format(" swizzled {}", allocation.swizzle);
    if (const std::optional<IndexMap>& map = allocation.map) {
      header += fmt::format(" with {} at {} of {}", as_indices(map->axes), map->slot, map->slots);
      if (map->owner) header += fmt::format(" in thread {}", *map->owner);
    }
    line(header);
    print(allocation.body);
  }

  void print(const Intrinsic& call) {
    const auto slice = [](const Slice& operand) {
      return fmt::format("{} for {}", operand.element, bounded(operand.slot));
    };
    std::string content =
        fmt::format("call {}({})", call.instruction->name, joined(call.operands, slice));
    for (size_t i = 0; call.box && i < Box::lists.size(); ++i) {
      const Indices& list = (*call.box).*Box::lists.at(i);
      if (!list.empty()) content += fmt::format(" {} {}", Box::list_names.at(i), list);
    }
    line(content);
  }

  void print(const Roles& roles) {
    print_under("producer", roles.producer);
    print_under("consumers", roles.consumers);
  }

  void print(const Turn& turn) {
    const std::string header = fmt::format("turn of {} at {}", turn.ring, bounded(turn.slot));
    print_under(turn.bytes > 0 ? fmt::format("{} bytes {}", header, turn.bytes) : header,
                turn.body);
  }

  void print(const Invoke& call) {
    const auto address = [](const Load& element) { return "&" + to_string(element); };
    line(fmt::format("invoke {}({}) on {}", call.routine, joined(call.addresses, address),
                     call.numbers));
    for (const auto& [name, value] : call.settings) line(fmt::format("with {} = {}", name, value));
    if (!is_empty(call.definition)) print_under("as", call.definition);
  }

  void print(const Prefetch& hint) {
    line("prefetch " + to_string(Load{hint.tensor, hint.indices}));
  }
  void print(const Barrier& /*barrier*/) { line("barrier"); }
  void print(const Commit& commit) { line("commit" + suffix_of(commit.queue)); }
  void print(const Wait& wait) {
    line(fmt::format("wait {}{}", wait.pending, suffix_of(wait.queue)));
  }
  void print(const Fence& fence) { line(fmt::format("fence {}", fence.scope)); }
  static std::string suffix_of(Queue queue) { return queue == Queue::Products ? " products" : ""; }

  size_t depth_ = 0;
};

}  // namespace

std::string_view to_string(LoopKind kind) { return loop_kind_names.at(static_cast<size_t>(kind)); }

std::string_view to_string(MemoryScope scope) { return scope_names.at(static_cast<size_t>(scope)); }

std::string to_string(const Stmt& stmt) {
  NestPrinter printer;
  printer.print(stmt);
  return printer.text;
}

std::string to_string(const LoopNest& nest) {
  std::string parameters = joined(nest.buffers, [&](const Tensor& buffer) {
    return to_string(buffer) + (std::ranges::count(nest.by_value, buffer) > 0 ? " by value" : "");
  });
  for (const Var& symbol : nest.symbols) parameters += ", " + symbol.name();
  NestPrinter printer;
  printer.print_under(fmt::format("kernel({})", parameters), nest.body);
  return printer.text;
}

}  // namespace hone
