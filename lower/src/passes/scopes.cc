#include "scopes.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/accesses.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/lower/gpu_kernel.h"
#include "hone/target/instructions.h"

namespace hone {
namespace {

/// Looks for what keeps an allocation out of registers.
class OwnerCheck {
 public:
  explicit OwnerCheck(const Allocate& allocation) : allocation_(allocation) {
    if (!allocation.map || !allocation.map->owner) {
      obstacle = "it is not divided among threads, in parts of a constant size";
    }
    walk(allocation.body);
  }

  std::optional<std::string> obstacle;

 private:
  void walk(const Stmt& stmt) {
    if (obstacle) return;
    if (const For* threads = as_loop(stmt, LoopKind::GpuThread)) {
      const ThreadNest nest(*threads);
      thread_ = nest.thread();
      return walk(nest.body);
    }
    // The threads of a named instruction may read for one another. The matcher checks those.
    const For* named = as_loop(stmt, LoopKind::Tensorized);
    if (named != nullptr && allocation_.scope == MemoryScope::Registers &&
        !named->instructions.empty() && instruction_named(named->instructions[0]).threads() > 1 &&
        !accesses_of(stmt).written.contains(allocation_.tensor))
      return;
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      if (element.tensor == allocation_.tensor) check(element);
    });
    const For* serial = as_loop(stmt, LoopKind::Serial);
    if (serial != nullptr) rolled_.push_back(serial->var);
    for_each_child(stmt, [&](const Stmt& child) { walk(child); });
    if (serial != nullptr) rolled_.pop_back();
  }

  void check(const Load& element) {
    const IndexMap& map = *allocation_.map;
    const Expr owner = simplify(map.at(*map.owner, element.indices));
    if (simplify(owner - thread_) != 0) {
      obstacle =
          fmt::format("thread {} uses {}, which belongs to thread {}", thread_, element, owner);
    } else if (allocation_.scope != MemoryScope::Registers) {
      // A GPU's compiler keeps such an array in memory, so it takes a request to put it there.
      const Expr slot = simplify(map.at(map.slot, element.indices));
      if (std::ranges::any_of(rolled_, [&](const Var& loop) { return uses(slot, loop); }))
        obstacle = "a loop that is not unrolled moves through it";
    }
  }

  const Allocate& allocation_;
  Expr thread_;
  std::vector<Var> rolled_;
};

MemoryScope scope_in_block(const Allocate& allocation) {
  if (allocation.scope == MemoryScope::Shared) return MemoryScope::Shared;
  const std::optional<std::string> obstacle = OwnerCheck(allocation).obstacle;
  if (!obstacle) return MemoryScope::Registers;
  require(allocation.scope != MemoryScope::Registers, "{} cannot lie in registers: {}",
          allocation.tensor.name(), *obstacle);
  return MemoryScope::Shared;
}

enum class Level : uint8_t { Host, Block, Thread };

Stmt assign(const Stmt& stmt, Level level) {
  if (stmt.as<Invoke>() != nullptr) return stmt;
  if (as_loop(stmt, LoopKind::GpuBlock) != nullptr) level = Level::Block;
  if (as_loop(stmt, LoopKind::GpuThread) != nullptr) level = Level::Thread;
  Stmt result = map_children(stmt, [&](const Stmt& child) { return assign(child, level); });
  if (result.as<Allocate>() == nullptr) return result;

  Allocate allocation = *result.as<Allocate>();
  const std::string& name = allocation.tensor.name();
  if (level == Level::Host) {
    require(allocation.scope == MemoryScope::Global,
            "{} cannot lie in {}: it is computed outside the block loops", name, allocation.scope);
  } else if (level == Level::Thread) {
    require(allocation.scope != MemoryScope::Shared,
            "{} cannot be shared: it is computed and read by one thread", name);
    allocation.scope = MemoryScope::Registers;
  } else {
    allocation.scope = scope_in_block(allocation);
  }
  const bool is_divided = level == Level::Block && allocation.scope == MemoryScope::Registers;
  if (allocation.map && allocation.map->owner && !is_divided) allocation.map.reset();
  return allocation;
}

}  // namespace

Stmt assign_scopes(const Stmt& body) { return assign(body, Level::Host); }

}  // namespace hone
