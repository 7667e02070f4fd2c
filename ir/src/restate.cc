#include "hone/ir/restate.h"

#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

class Restater {
 public:
  explicit Restater(Restatement changes) : changes_(std::move(changes)) {}

  Stmt restate(const Stmt& stmt) {
    const auto inside = [&](const Stmt& child) { return restate(child); };
    return std::visit(
        Overloaded{[&](const For& loop) { return restate(loop); },
                   [&](const Store& store) -> Stmt {
                     const auto [tensor, indices] = restate(Load{store.tensor, store.indices});
                     return Store{tensor, indices, restate(store.value), store.reducer};
                   },
                   [&](const Prefetch& hint) -> Stmt {
                     const auto [tensor, indices] = restate(Load{hint.tensor, hint.indices});
                     return Prefetch{tensor, indices};
                   },
                   [&](const If& branch) -> Stmt {
                     const Expr condition = restate(branch.condition);
                     if (const auto known = condition.as_int()) {
                       return inside(*known != 0 ? branch.then : branch.otherwise);
                     }
                     return If{condition, inside(branch.then), inside(branch.otherwise)};
                   },
                   [&](Invoke call) {
                     for (Load& address : call.addresses) address = restate(address);
                     for (Expr& number : call.numbers) number = restate(number);
                     return map_children(call, inside);
                   },
                   [&](const auto&) { return map_children(stmt, inside); }},
        stmt.node().kind);
  }

 private:
  Stmt restate(const For& loop) {
    const Expr& old = loop.var.extent();
    Var var = loop.var;
    if (!substitute(old, changes_.values).is(old)) {
      const Expr extent = restate(old);
      if (extent.range().max <= 0) return {};
      // Simplifying can hide the constant bound that the old extent showed.
      const int64_t most = old.range().max;
      var = Var(var.name(), extent.range().max <= most ? extent : minimum(extent, most));
      changes_.values.insert_or_assign(loop.var, var);
    }
    const Stmt body = restate(loop.body);
    changes_.values.erase(loop.var);
    return For{var, loop.kind, body};
  }

  [[nodiscard]] Load restate(Load element) const {
    for (Expr& index : element.indices) index = restate(index);
    return changes_.element(element);
  }

  [[nodiscard]] Expr restate(const Expr& expr) const {
    return simplify(rewrite(substitute(expr, changes_.values), [&](const Expr& node) {
      const auto* load = node.as<Load>();
      if (load == nullptr) return node;
      const auto [tensor, indices] = changes_.element(*load);
      return tensor(indices);
    }));
  }

  Restatement changes_;
};

}  // namespace

Stmt restate(const Stmt& stmt, Restatement changes) {
  return Restater(std::move(changes)).restate(stmt);
}

}  // namespace hone
