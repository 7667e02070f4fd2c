// Two writes need no barrier between them: a stage stores an element once in the life of its
// allocation, or else reads it first.
#include "barriers.h"

#include "hone/ir/accesses.h"

namespace hone {
namespace {

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const GpuKernel& kernel) : kernel_(kernel) {
    visit(kernel.body, [&](const Stmt& stmt) {
      const auto* scope = stmt.as<Allocate>();
      if (scope != nullptr && !kernel.is_shared(scope->tensor)) private_.insert(scope->tensor);
    });
  }

  /// `pending` holds the accesses since the last barrier, before `stmt` and then after it.
  Stmt place(const Stmt& stmt, Accesses& pending) const {
    const auto inside = [&](const Stmt& child) { return place(child, pending); };
    if (stmt.as<Block>() != nullptr) return map_children(stmt, inside);
    if (const auto* scope = stmt.as<Allocate>()) {
      // Its memory is what it had the last time round.
      const Stmt wait = wait_if(
          kernel_.is_shared(scope->tensor) && pending.written.contains(scope->tensor), pending);
      return sequence({wait, map_children(stmt, inside)});
    }
    // One barrier before a loop or a branch is better than one within it.
    const Accesses own = common_accesses(stmt);
    const Stmt wait = wait_if(own.must_follow(pending), pending);
    if (const auto* branch = stmt.as<If>()) {
      Accesses otherwise = pending;
      const If placed{branch->condition, place(branch->then, pending),
                      place(branch->otherwise, otherwise)};
      pending.add(otherwise);
      return sequence({wait, placed});
    }
    const For& loop = *stmt.as<For>();
    if (loop.kind == LoopKind::GpuThread) {
      pending.add(own);
      return sequence({wait, stmt});
    }
    // An iteration also follows the one before.
    while (true) {
      Accesses after = pending;
      const Stmt body = place(loop.body, after);
      if (!pending.add(after)) return sequence({wait, For{loop.var, loop.kind, body}});
    }
  }

 private:
  static Stmt wait_if(bool needed, Accesses& pending) {
    if (!needed) return {};
    pending = {};
    return Barrier{};
  }

  [[nodiscard]] Accesses common_accesses(const Stmt& stmt) const {
    Accesses all = accesses_of(stmt);
    for (const Tensor& tensor : private_) {
      all.read.erase(tensor);
      all.written.erase(tensor);
    }
    return all;
  }

  const GpuKernel& kernel_;
  std::unordered_set<Tensor> private_;
};

}  // namespace

Stmt place_barriers(const GpuKernel& kernel) {
  Accesses pending;
  return BarrierPlacer(kernel).place(kernel.body, pending);
}

}  // namespace hone
