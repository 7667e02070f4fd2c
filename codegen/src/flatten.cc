#include "flatten.h"

#include "dot_product.h"
#include "hone/core/fail.h"
#include "hone/core/overloaded.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

class Flattener {
 public:
  Tensor define(const Tensor& tensor) {
    Tensor flat(tensor.name(), tensor.type(), {tensor.span()});
    tensors_.insert_or_assign(tensor, flat);
    return flat;
  }

  Stmt flatten(const Stmt& stmt) {
    return std::visit(
        Overloaded{[&](const For& loop) { return flatten(loop); },
                   [&](const Store& store) -> Stmt {
                     return Store{tensors_.at(store.tensor),
                                  {offset(store.tensor, store.indices)},
                                  flatten(store.value),
                                  store.reducer};
                   },
                   [&](const If& branch) -> Stmt {
                     const Expr condition = flatten(branch.condition);
                     if (const auto known = condition.as_int())
                       return flatten(*known != 0 ? branch.then : branch.otherwise);
                     return If{condition, flatten(branch.then), flatten(branch.otherwise)};
                   },
                   [&](const Allocate& scope) -> Stmt {
                     return Allocate{define(scope.tensor), flatten(scope.body)};
                   },
                   [&](const Prefetch& hint) -> Stmt {
                     return Prefetch{tensors_.at(hint.tensor), {offset(hint.tensor, hint.indices)}};
                   },
                   [&](const Invoke& call) -> Stmt {
                     Invoke flat{call.routine, call.settings, {}, call.numbers};
                     for (const auto& [tensor, indices] : call.addresses)
                       flat.addresses.push_back({tensors_.at(tensor), {offset(tensor, indices)}});
                     return flat;
                   },
                   [&](const auto&) {
                     return map_children(stmt, [&](const Stmt& child) { return flatten(child); });
                   }},
        stmt.node().kind);
  }

 private:
  Stmt flatten(const For& loop) {
    require(!is_gpu_loop(loop.kind), "loop {} is bound to a GPU's {}, but the target has none",
            loop.var.name(), loop.kind);
    const Expr extent = flatten(loop.var.extent());
    // Lanes cannot branch, as they would at a padded stage's guard.
    const bool unrolls = loop.kind == LoopKind::Unrolled ||
                         (loop.kind == LoopKind::Vectorized && loop.body.as<If>() != nullptr);
    if (!unrolls && extent != 1) {
      // A new variable, since unrolling may have narrowed the extent.
      const Var var(loop.var.name(),
                    loop.kind == LoopKind::Vectorized ? bounded(extent, loop.var) : extent);
      values_.insert_or_assign(loop.var, var);
      if (extent.range().max <= 0) return {};
      const For kept{var, loop.kind, flatten(loop.body)};
      if (loop.kind != LoopKind::Tensorized || match_dot_product(kept)) return kept;
    }
    std::vector<Stmt> copies;
    for (int64_t i = 0; i < bounded(extent, loop.var).range().max; ++i) {
      values_.insert_or_assign(loop.var, i);
      const Stmt copy = flatten(loop.body);
      copies.push_back(can_prove(i < extent) ? copy : If{i < extent, copy, {}});
    }
    return sequence(copies);
  }

  /// Simplifying can hide the constant bound that `original`'s extent showed.
  static Expr bounded(const Expr& extent, const Var& original) {
    const int64_t most = original.extent().range().max;
    return extent.range().max <= most ? extent : minimum(extent, most);
  }

  Expr replace(const Expr& expr) {
    if (const auto* load = expr.as<Load>())
      return tensors_.at(load->tensor)(offset(load->tensor, load->indices));
    if (const auto* choice = expr.as<Select>()) {
      // Unrolling often decides the choice, and then the other side need not be looked at.
      const Expr condition = flatten(choice->condition);
      if (const auto known = condition.as_int())
        return replace(*known != 0 ? choice->if_true : choice->if_false);
      return select(condition, replace(choice->if_true), replace(choice->if_false));
    }
    const auto var = Var::from(expr);
    if (var && !var->is_symbol()) return values_.at(*var);
    return map_children(expr, [&](const Expr& child) { return replace(child); });
  }

  Expr flatten(const Expr& expr) { return simplify(replace(expr)); }

  Expr offset(const Tensor& tensor, Indices indices) {
    for (Expr& index : indices) index = replace(index);
    return tensor.offset(indices);
  }

  std::unordered_map<Tensor, Tensor> tensors_;
  Substitution values_;
};

}  // namespace

LoopNest flatten(const LoopNest& nest) {
  Flattener flattener;
  LoopNest flat{.symbols = nest.symbols};
  for (const Tensor& buffer : nest.buffers) flat.buffers.push_back(flattener.define(buffer));
  flat.body = flattener.flatten(nest.body);
  return flat;
}

}  // namespace hone
