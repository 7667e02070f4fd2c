#include "hone/ir/restate.h"

#include <algorithm>

#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Simplifying an extent can hide the constant bound that `original` showed.
Expr bounded_as(const Expr& extent, const Var& original) {
  const int64_t most = original.extent().range().max;
  return extent.range().max <= most ? extent : minimum(extent, most);
}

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
                   [&](const Intrinsic& call) { return restate(call); },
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
                   [&](Allocate allocation) -> Stmt {
                     changes_.allocation(allocation);
                     allocation.body = inside(allocation.body);
                     return allocation;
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
    For result = loop;
    const bool needs_bound = loop.kind != LoopKind::Serial && loop.kind != LoopKind::Parallel;
    result.var = redefine(loop.var, needs_bound);
    const Expr extent = result.var.extent();
    if (extent.range().max <= 0) return {};
    if (!changes_.unrolls(result)) {
      result.body = restate(loop.body);
      changes_.values.erase(loop.var);
      return result;
    }
    std::vector<Stmt> copies;
    for (int64_t i = 0; i < extent.range().max; ++i) {
      changes_.values.insert_or_assign(loop.var, i);
      const Stmt copy = restate(loop.body);
      copies.push_back(can_prove(i < extent) ? copy : If{i < extent, copy, {}});
    }
    changes_.values.erase(loop.var);
    return sequence(copies);
  }

  Stmt restate(Intrinsic call) {
    for (Slice& slice : call.operands) {
      const Var old = slice.slot;
      slice.slot = redefine(old, true);
      if (slice.slot.extent().range().max <= 0) return {};
      slice.element = restate(slice.element);
      changes_.values.erase(old);
    }
    if (!call.box) return call;
    for (const auto list : Box::lists) {
      for (Expr& number : (*call.box).*list) number = restate(number);
    }
    return call;
  }

  /// `var`, or if its extent changes, the variable that now stands for it.
  Var redefine(const Var& var, bool needs_bound) {
    changes_.values.erase(var);
    if (replace(var.extent()).is(var.extent())) return var;
    const Expr extent = restate(var.extent());
    Var fresh(var.name(), needs_bound ? bounded_as(extent, var) : extent);
    changes_.values.emplace(var, fresh);
    return fresh;
  }

  [[nodiscard]] Load restate(const Load& element) const {
    Load result = replace(element);
    for (Expr& index : result.indices) index = simplify(index);
    return result;
  }

  [[nodiscard]] Expr restate(const Expr& expr) const { return simplify(replace(expr)); }

  [[nodiscard]] Load replace(Load element) const {
    for (Expr& index : element.indices) index = replace(index);
    return changes_.element(element);
  }

  [[nodiscard]] Expr replace(const Expr& expr) const {
    if (const auto* load = expr.as<Load>()) {
      auto [tensor, indices] = replace(*load);
      return tensor(std::move(indices));
    }
    if (const auto* choice = expr.as<Select>()) {
      // Unrolling often decides the choice, and then the other side need not be looked at.
      const Expr condition = restate(choice->condition);
      if (const auto known = condition.as_int())
        return replace(*known != 0 ? choice->if_true : choice->if_false);
      return select(condition, replace(choice->if_true), replace(choice->if_false));
    }
    if (const auto var = Var::from(expr)) {
      const auto found = changes_.values.find(*var);
      return found == changes_.values.end() ? expr : found->second;
    }
    return map_children(expr, [&](const Expr& child) { return replace(child); });
  }

  Restatement changes_;
};

}  // namespace

Stmt restate(const Stmt& stmt, Restatement changes) {
  return Restater(std::move(changes)).restate(stmt);
}

}  // namespace hone
