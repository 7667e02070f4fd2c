#include "double_buffer.h"

#include <algorithm>
#include <unordered_map>

#include "hone/ir/accesses.h"
#include "hone/ir/restate.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

using Copies = std::unordered_map<Tensor, Tensor>;

Stmt only_if(const Expr& condition, const std::function<Stmt()>& then) {
  const Expr simple = simplify(condition);
  if (const auto known = simple.as_int()) return *known != 0 ? then() : Stmt();
  return If{simple, then(), {}};
}

}  // namespace

Stmt double_buffered(const For& loop) {
  std::vector<Tensor> allocated;
  Copies first;
  Copies second;
  Stmt body = loop.body;
  while (const auto* scope = body.as<Allocate>()) {
    const Tensor tensor = scope->tensor;
    first.emplace(tensor, tensor);
    second.emplace(
        tensor, Tensor(tensor.name() + "_next", tensor.type(), tensor.shape(), tensor.strides()));
    allocated.insert(allocated.end(), {tensor, second.at(tensor)});
    body = Stmt(scope->body);
  }
  const auto* block = body.as<Block>();
  if (allocated.empty() || block == nullptr) return loop;

  const auto fills = [&](const Stmt& outer) {
    return contains(outer, [&](const Stmt& stmt) {
      return stmt.as<Store>() != nullptr && first.contains(stmt.as<Store>()->tensor);
    });
  };
  const std::vector<Stmt>& statements = block->statements;
  const auto boundary = std::find_if(statements.rbegin(), statements.rend(), fills).base();
  const Stmt fill = sequence({statements.begin(), boundary});
  const Stmt use = sequence({boundary, statements.end()});
  // The fill may not run ahead of a result that it needs.
  if (Accesses{.read = accesses_of(fill).read}.must_follow(accesses_of(use))) return loop;

  const Expr& count = loop.var.extent();
  const auto at = [&](const Stmt& part, const Expr& iteration, const Copies& copies) {
    const auto in_copy = [&](const Load& element) {
      const auto copy = copies.find(element.tensor);
      return copy == copies.end() ? element : Load{copy->second, element.indices};
    };
    return restate(part, {{{loop.var, iteration}}, in_copy});
  };
  const auto fill_for = [&](const Expr& iteration, const Copies& copies) {
    return only_if(iteration < count, [&] { return at(fill, iteration, copies); });
  };
  const Var pair(loop.var.name() + "_pair", simplify(ceil_div(count, 2)));
  const Expr even = pair * 2;
  const Stmt odd_half = only_if(even + 1 < count, [&] {
    return sequence({fill_for(even + 2, first), at(use, even + 1, second)});
  });
  const Stmt both = sequence({fill_for(even + 1, second), at(use, even, first), odd_half});
  Stmt whole = sequence({fill_for(0, first), For{pair, LoopKind::Serial, both}});
  for (const Tensor& tensor : allocated) whole = Allocate{tensor, whole};
  return whole;
}

}  // namespace hone
