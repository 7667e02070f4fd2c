#include <algorithm>
#include <utility>

#include "hone/core/arithmetic.h"
#include "hone/ir/simplify.h"
#include "kernel_writer.h"

namespace hone {
namespace {

bool opens_products(const Stmt& stmt) {
  return stmt.as<Fence>() != nullptr && stmt.as<Fence>()->scope == MemoryScope::Registers;
}
bool closes_products(const Stmt& stmt) {
  return stmt.as<Wait>() != nullptr && stmt.as<Wait>()->queue == Queue::Products;
}

}  // namespace

// The compiler does not know that products run on between a fence and a wait. It must use their
// registers only before the one, and after the other.
void KernelWriter::write(const Block& block) {
  Stmt products;
  for (auto stmt = block.statements.begin(); stmt != block.statements.end(); ++stmt) {
    if (opens_products(*stmt)) {
      products = sequence({stmt, std::find_if(stmt, block.statements.end(), closes_products)});
      pin_registers(products);
    }
    write(*stmt);
    if (closes_products(*stmt)) pin_registers(products);
  }
}

// Each turn waits only for the products of the turn before, and frees that turn's slot. So the
// tensor cores never run dry.
bool KernelWriter::write_overlapped_products(const For& loop) {
  const auto* turn = loop.body.as<Turn>();
  const auto* batch = turn != nullptr ? turn->body.as<Block>() : nullptr;
  if (batch == nullptr || turn->slot.extent() == 1 || batch->statements.empty()) return false;
  const std::vector<Stmt>& steps = batch->statements;
  if (!opens_products(steps.front()) ||
      std::ranges::find_if(steps, closes_products) != steps.end() - 1)
    return false;
  const auto free_all_but = [&](int64_t pending) {
    write(Stmt(Wait{pending, Queue::Products}));
    pin_registers(turn->body);
    lines_.add(turn->ring + ".free_held(thread);");
  };
  write_loop(loop.var, false, [&] {
    lines_.add(
        fmt::format("const int {} = {}.begin_using();", exprs_.declare(turn->slot), turn->ring));
    write(sequence({steps.begin(), steps.end() - 1}));
    free_all_but(1);
    lines_.add(turn->ring + ".hold();");
  });
  free_all_but(0);
  return true;
}

void KernelWriter::pin_registers(const Stmt& products) {
  std::vector<Tensor> tensors;
  visit(products, [&](const Stmt& stmt) {
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      if (is_private(element.tensor) && std::ranges::count(tensors, element.tensor) == 0)
        tensors.push_back(element.tensor);
    });
  });
  for (const Tensor& tensor : tensors) {
    const Var word("word", ceil_div(size_of(tensor.type(), tensor.span().range().max), word_bytes));
    write_loop(word, true, [&] {
      const std::string place =
          is_narrow(tensor) ? fmt::format("{}.word[{}]", unions_.at(tensor), exprs_.write(word))
                            : exprs_.place({tensor, {word}});
      lines_.add(spell(instructions().pin, tensor.type() == DType::F32 ? 'f' : 'r', place));
    });
  }
}

void KernelWriter::write(const Intrinsic& call) {
  if (call.box) return write_bulk_copy(call);
  std::vector<std::string> arguments;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Slice& slice = call.operands[i];
    const OperandLayout& layout = call.instruction->operands[i];
    if (layout.scope != MemoryScope::Registers) {
      arguments.push_back("&" + exprs_.place(slice.at(0)));
      continue;
    }
    const int64_t per_word = word_bytes / size_of(slice.element.tensor.type());
    for (int64_t slot = 0; slot < layout.slot_count(); slot += per_word) {
      const Load first = slice.at(slot);
      arguments.push_back(is_narrow(first.tensor)
                              ? fmt::format("{}.word[{}]", unions_.at(first.tensor),
                                            exprs_.write(simplify(first.indices[0] / per_word)))
                              : exprs_.place(first));
    }
  }
  lines_.add(
      fmt::format("{}({});", prelude_.instruction(*call.instruction), fmt::join(arguments, ", ")));
}

void KernelWriter::write_bulk_copy(const Intrinsic& call) {
  const auto map = std::ranges::find(kernel_.maps, KernelMap::of(call)) - kernel_.maps.begin();
  Indices numbers = call.box.value().corner;
  std::ranges::copy(call.box.value().taps, std::back_inserter(numbers));
  const std::string target = exprs_.place(call.operands[0].at(0));
  lines_.add(fmt::format("{}(&{}, &map{}, {}.filled(), {});",
                         prelude_.instruction(*call.instruction), target, map, ring_,
                         fmt::join(exprs_.write(numbers), ", ")));
}

void KernelWriter::write(const Roles& roles) {
  prelude_.define("Ring", std::string(instructions().ring_type));
  for (const auto& [name, depth, offset] : kernel_.rings) {
    lines_.add(fmt::format("Ring<{}> {};", depth, name));
    lines_.add(fmt::format("{}.start(shared_memory + {}, thread, {});", name, offset,
                           kernel_.threads / warp_size));
  }
  lines_.add(dialect_.barrier);
  const bool trades = kernel_.trades_registers();
  lines_.braces(fmt::format("if (thread >= {})", kernel_.threads), [&] {
    if (trades) lines_.add(spell(instructions().give_registers, producer_registers));
    lines_.braces(fmt::format("if (thread == {})", kernel_.threads),
                  [&] { write(roles.producer); });
  });
  lines_.braces("else", [&] {
    if (trades) lines_.add(spell(instructions().take_registers, consumer_registers));
    write(roles.consumers);
  });
}

void KernelWriter::write(const Turn& turn) {
  const std::string outer = std::exchange(ring_, turn.ring);
  const bool fills = turn.bytes > 0;
  lines_.braces("", [&] {
    lines_.add(fmt::format("const int {} = {}.{};", exprs_.declare(turn.slot), turn.ring,
                           fills ? fmt::format("begin_filling({})", turn.bytes) : "begin_using()"));
    write(turn.body);
    lines_.add(turn.ring + (fills ? ".advance();" : ".end_using(thread);"));
  });
  ring_ = outer;
}

}  // namespace hone
