#include "survey.h"

#include "hone/ir/traverse.h"

namespace hone {

std::vector<Load> elements_of(const Store& store) {
  std::vector<Load> loads = loads_in(store.value);
  for (const Expr& index : store.indices) {
    for (Load& load : loads_in(index)) loads.push_back(std::move(load));
  }
  loads.push_back({store.tensor, store.indices});
  return loads;
}

std::vector<Load> elements_of(const Intrinsic& call) {
  std::vector<Load> elements;
  for (size_t i = call.operands.size(); i-- > 0;) elements.push_back(call.operands[i].element);
  return elements;
}

Survey::Survey(const LoopNest& nest) {
  std::unordered_set<uint64_t> unrolled;
  const auto steers = [&](const Expr& expr) {
    for (const Var& var : variables_in(expr)) steering.insert(var.id());
  };
  const auto accesses = [&](const Tensor& tensor, const Indices& indices) {
    if (!in_registers.contains(tensor)) return;
    for (const Expr& index : indices) {
      for (const Var& var : variables_in(index)) {
        if (!unrolled.contains(var.id())) in_registers.erase(tensor);
      }
    }
  };
  visit(nest.body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) {
      steers(loop->var.extent());
      if (!is_rolled(loop->kind)) unrolled.insert(loop->var.id());
    } else if (const auto* branch = stmt.as<If>()) {
      steers(branch->condition);
    } else if (const auto* allocation = stmt.as<Allocate>()) {
      in_registers.insert(allocation->tensor);
    } else if (const auto* prefetch = stmt.as<Prefetch>()) {
      prefetched.insert(prefetch->tensor);
    } else if (const auto* store = stmt.as<Store>()) {
      for (const auto& [tensor, indices] : elements_of(*store)) accesses(tensor, indices);
    } else if (const auto* call = stmt.as<Intrinsic>()) {
      for (const auto& [slot, element] : call->operands) {
        unrolled.insert(slot.id());
        accesses(element.tensor, element.indices);
      }
    }
  });
}

}  // namespace hone
