// Two writes need no barrier between them: a stage stores an element once in the life of its
// allocation or of its slot, or else reads it first.
#include "barriers.h"

#include <algorithm>

#include "hone/ir/simplify.h"
#include "hone/lower/gpu_kernel.h"
#include "waits.h"

namespace hone {
namespace {

struct Access {
  Tensor tensor;
  /// Its first index, if that is the same throughout: a pipeline's ring has its slot there.
  std::optional<Expr> slot;
  bool writes;

  bool operator==(const Access&) const = default;
};

bool differ_in_slot(const Access& a, const Access& b) {
  if (!a.slot || !b.slot || !a.tensor.dim(0).as_int()) return false;
  const Expr& depth = a.tensor.dim(0);
  const auto unwrapped = [&](const Expr& slot) {
    const Binary* remainder = as_binary(slot, BinaryOp::Mod);
    return remainder != nullptr && remainder->b == depth ? remainder->a : slot;
  };
  return simplify((unwrapped(*a.slot) - unwrapped(*b.slot)) % depth).as_int() > 0;
}

class AccessSet {
 public:
  /// Returns whether it was new.
  bool add(const Access& access) {
    if (std::ranges::count(all_, access) > 0) return false;
    all_.push_back(access);
    return true;
  }
  bool add(const AccessSet& more) {
    bool grew = false;
    for (const Access& access : more.all_) grew |= add(access);
    return grew;
  }

  /// As seen from another iteration of `loop`, or from outside it.
  void forget(const Var& loop) {
    for (Access& access : all_) {
      if (access.slot && uses(*access.slot, loop)) access.slot.reset();
    }
  }
  void erase(const Tensor& tensor) {
    std::erase_if(all_, [&](const Access& access) { return access.tensor == tensor; });
  }

  [[nodiscard]] bool writes(const Tensor& tensor) const {
    return std::ranges::any_of(
        all_, [&](const Access& one) { return one.writes && one.tensor == tensor; });
  }
  [[nodiscard]] bool must_follow(const AccessSet& earlier) const {
    return std::ranges::any_of(all_, [&](const Access& a) {
      return std::ranges::any_of(earlier.all_, [&](const Access& b) {
        return a.tensor == b.tensor && a.writes != b.writes && !differ_in_slot(a, b);
      });
    });
  }

 private:
  std::vector<Access> all_;
};

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const Stmt& kernel)
      : needs_fence_(contains(kernel, is_asynchronous_product)) {
    visit(kernel, [&](const Stmt& stmt) {
      if (const auto* allocation = stmt.as<Allocate>())
        scopes_.emplace(allocation->tensor, allocation->scope);
    });
    for (const Tensor& tensor : written_asynchronously(kernel))
      landing_.add({tensor, std::nullopt, true});
  }

  /// `pending` holds the accesses since the last barrier, before `stmt` and then after it.
  Stmt place(const Stmt& stmt, AccessSet& pending) const {
    const auto inside = [&](const Stmt& child) { return place(child, pending); };
    if (const auto* allocation = stmt.as<Allocate>()) {
      // Its memory is what it had the last time round.
      const Stmt barrier = barrier_if(pending.writes(allocation->tensor), pending);
      return sequence({barrier, map_children(stmt, inside)});
    }
    // To other threads, a copy is as good as made when it has been waited for.
    if (const auto* wait = stmt.as<Wait>(); wait != nullptr && wait->queue == Queue::Copies)
      pending.add(landing_);
    if (const auto* roles = stmt.as<Roles>())
      return Roles{roles->producer, inside(roles->consumers)};
    const auto* branch = stmt.as<If>();
    const auto* loop = stmt.as<For>();
    if ((branch == nullptr && loop == nullptr) || as_loop(stmt, LoopKind::GpuBlock) != nullptr)
      return map_children(stmt, inside);

    // One barrier before a loop or a branch is better than one within it.
    const AccessSet own = accesses_in(stmt);
    const Stmt barrier = barrier_if(own.must_follow(pending), pending);
    if (branch != nullptr) {
      AccessSet otherwise = pending;
      const If placed{branch->condition, place(branch->then, pending),
                      place(branch->otherwise, otherwise)};
      pending.add(otherwise);
      return sequence({barrier, placed});
    }
    if (loop->kind == LoopKind::GpuThread) {
      pending.add(own);
      return sequence({barrier, stmt});
    }
    // An iteration also follows the one before.
    while (true) {
      AccessSet after = pending;
      const Stmt body = place(loop->body, after);
      after.forget(loop->var);
      if (!pending.add(after)) return sequence({barrier, For{loop->var, loop->kind, body}});
    }
  }

 private:
  Stmt barrier_if(bool needed, AccessSet& pending) const {
    if (!needed) return {};
    pending = {};
    return sequence({needs_fence_ ? Fence{MemoryScope::Shared} : Stmt(), Barrier{}});
  }

  /// Those that other threads could meet.
  [[nodiscard]] AccessSet accesses_in(const Stmt& stmt) const {
    AccessSet found;
    for_each_access(stmt, [&](const Load& element, bool writes) {
      const auto& [tensor, indices] = element;
      const auto scope = scopes_.find(tensor);
      if (scope != scopes_.end() && scope->second == MemoryScope::Registers) return;
      const bool has_slot =
          scope != scopes_.end() && !indices.empty() && loads_in(indices[0]).empty();
      found.add({tensor, has_slot ? std::optional(indices[0]) : std::nullopt, writes});
    });
    for_each_child(stmt, [&](const Stmt& child) { found.add(accesses_in(child)); });
    if (const auto* loop = stmt.as<For>()) found.forget(loop->var);
    if (const auto* turn = stmt.as<Turn>()) found.forget(turn->slot);
    if (const auto* allocation = stmt.as<Allocate>()) found.erase(allocation->tensor);
    if (const auto* call = stmt.as<Intrinsic>()) {
      for (const Slice& operand : call->operands) found.forget(operand.slot);
    }
    return found;
  }

  /// Asynchronous products read shared memory by another path than threads write it.
  bool needs_fence_;
  std::unordered_map<Tensor, MemoryScope> scopes_;
  AccessSet landing_;
};

}  // namespace

Stmt insert_barriers(const Stmt& body) {
  return map_kernels(body, [](const Stmt& kernel) {
    AccessSet pending;
    return BarrierPlacer(kernel).place(kernel, pending);
  });
}

}  // namespace hone
