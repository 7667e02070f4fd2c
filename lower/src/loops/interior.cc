#include "interior.h"

#include <algorithm>
#include <unordered_set>

#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// How far a comparison of indices is from failing; negative once it does.
std::optional<Expr> slack_of(const Expr& expr) {
  const auto* node = expr.as<Binary>();
  if (node == nullptr || (node->op != BinaryOp::Lt && node->op != BinaryOp::Le) ||
      node->a.type() != DType::Index || !loads_in(expr).empty()) {
    return std::nullopt;
  }
  return simplify(node->b - node->a - (node->op == BinaryOp::Lt ? 1 : 0));
}

/// The least that `index` can be over `loops`, which are listed from the outermost.
std::optional<Expr> least_over(Expr index, const std::vector<Var>& loops) {
  for (size_t i = loops.size(); i-- > 0;) {
    const Var& loop = loops[i];
    if (!uses(index, loop)) continue;
    const auto stride = constant_stride(index, loop);
    if (!stride) return std::nullopt;
    index = simplify(substitute(index, {{loop, *stride > 0 ? Expr(0) : loop.extent() - 1}}));
  }
  return index;
}

/// Keeps the list free of bounds that others imply.
void add_bound(std::vector<Expr>& slacks, const Expr& slack) {
  const auto is_tighter = [&](const Expr& other) { return can_prove(other <= slack); };
  if (std::ranges::any_of(slacks, is_tighter)) return;
  std::erase_if(slacks, [&](const Expr& other) { return can_prove(slack <= other); });
  slacks.push_back(slack);
}

Stmt assuming(const std::unordered_set<Expr>& truths, const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  if (store == nullptr) {
    return map_children(stmt, [&](const Stmt& child) { return assuming(truths, child); });
  }
  const Expr value = rewrite(
      store->value, [&](const Expr& node) { return truths.contains(node) ? boolean(true) : node; });
  return Store{store->tensor, store->indices, value, store->reducer};
}

}  // namespace

Stmt with_unguarded_interior(const Stmt& body) {
  std::vector<Var> loops;
  std::unordered_set<Expr> seen;
  std::unordered_set<Expr> truths;
  std::vector<Expr> slacks;
  const auto consider = [&](const Expr& node) {
    if (node.type() != DType::Bool || !seen.insert(node).second) return;
    const auto slack = slack_of(node);
    const auto least = slack ? least_over(*slack, loops) : std::nullopt;
    if (!least || can_prove(*least < 0)) return;
    truths.insert(node);
    add_bound(slacks, *least);
  };
  visit(body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) loops.push_back(loop->var);
    if (const auto* store = stmt.as<Store>()) visit(store->value, consider);
  });
  if (truths.empty()) return body;
  Expr is_interior = boolean(true);
  for (const Expr& slack : slacks) is_interior = is_interior && 0 <= slack;
  return If{simplify(is_interior), assuming(truths, body), body};
}

}  // namespace hone
