#include "launches.h"

#include <algorithm>

#include "hone/ir/interpreter.h"

namespace hone {
namespace {

bool is_launch(const Stmt& stmt) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Parallel;
}

/// The statements that run once each, in order.
void list_outermost(const Stmt& stmt, std::vector<Stmt>& listed) {
  if (stmt.as<Block>() == nullptr && stmt.as<Allocate>() == nullptr) return listed.push_back(stmt);
  for_each_child(stmt, [&](const Stmt& child) { list_outermost(child, listed); });
}

}  // namespace

double count_stores(const Stmt& stmt, std::vector<Var> symbols, Sizes sizes) {
  double count = 1;
  if (const auto* loop = stmt.as<For>()) {
    count = static_cast<double>(std::max<int64_t>(0, evaluate(loop->var.extent(), symbols, sizes)));
    symbols.push_back(loop->var);
    sizes.push_back(0);
  }
  double inside = stmt.as<Store>() != nullptr ? 1 : 0;
  for_each_child(stmt, [&](const Stmt& child) {
    const double own = count_stores(child, symbols, sizes);
    inside = stmt.as<If>() != nullptr ? std::max(inside, own) : inside + own;
  });
  return count * inside;
}

std::optional<int> main_launch(const LoopNest& nest) {
  std::vector<Stmt> statements;
  list_outermost(nest.body, statements);
  const auto hides_launch = [](const Stmt& stmt) {
    return !is_launch(stmt) && contains(stmt, is_launch);
  };
  if (statements.empty() || !is_launch(statements.back()) ||
      std::ranges::any_of(statements, hides_launch)) {
    return std::nullopt;
  }
  return static_cast<int>(std::ranges::count_if(statements, is_launch)) - 1;
}

}  // namespace hone
