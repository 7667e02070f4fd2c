#include "producer.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/accesses.h"
#include "hone/ir/printer.h"
#include "hone/ir/restate.h"
#include "hone/lower/gpu_kernel.h"
#include "pipeline.h"
#include "waits.h"

namespace hone {
namespace {

/// The bulk copy that `stmt` gives to a block's first thread, if that is all that it does.
const Intrinsic* lone_copy(const Stmt& stmt) {
  const For* first = as_loop(stmt, LoopKind::GpuThread);
  const bool is_lone = first != nullptr && first->var.extent() == 1 && is_bulk_copy(first->body);
  return is_lone ? first->body.as<Intrinsic>() : nullptr;
}

bool is_read_by_threads(const std::unordered_set<Tensor>& tiles, const Stmt& body) {
  return contains(body, [&](const Stmt& stmt) {
    bool reads = false;
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      reads |= tiles.contains(element.tensor);
    });
    return reads && !is_asynchronous_product(stmt);
  });
}

class RoleSplitter {
 public:
  Stmt split_kernel(const Stmt& stmt) {
    if (as_loop(stmt, LoopKind::GpuBlock) != nullptr)
      return map_children(stmt, [&](const Stmt& child) { return split_kernel(child); });
    const Stmt roles = split(stmt, 1);
    return with_allocations({rings_.rbegin(), rings_.rend()}, roles);
  }

 private:
  /// `depth` is that of the nearest loop.
  Roles split(const Stmt& stmt, int64_t depth) {
    if (!contains(stmt, is_bulk_copy)) return {{}, stmt};
    if (stmt.as<Allocate>() != nullptr) return split_site(stmt, depth);
    for_each_expr(stmt, [](const Expr& expr) {
      require(loads_in(expr).empty(), "a bulk copy cannot depend on {}", expr);
    });
    if (const auto* branch = stmt.as<If>()) {
      const Roles then = split(branch->then, depth);
      const Roles otherwise = split(branch->otherwise, depth);
      return {If{branch->condition, then.producer, otherwise.producer},
              If{branch->condition, then.consumers, otherwise.consumers}};
    }
    if (const auto* block = stmt.as<Block>()) return split_each(block->statements, depth);
    const For* loop = as_loop(stmt, LoopKind::Serial);
    require(loop != nullptr, "a bulk copy may lie only in serial loops, outside the threads");
    const Roles body = split(loop->body, loop->depth);
    return {For{loop->var, loop->kind, body.producer}, For{loop->var, loop->kind, body.consumers}};
  }

  Roles split_each(const std::vector<Stmt>& statements, int64_t depth) {
    Roles all;
    for (const Stmt& stmt : statements) {
      const Roles own = split(stmt, depth);
      all = {sequence({all.producer, own.producer}), sequence({all.consumers, own.consumers})};
    }
    return all;
  }

  /// Some allocations, and the statements among which the copies into them may be.
  Roles split_site(Stmt body, int64_t depth) {
    std::vector<Allocate> allocations;
    while (const auto* allocation = body.as<Allocate>())
      body = allocations.emplace_back(*allocation).body;
    std::vector<Stmt> copies;
    std::vector<Stmt> rest;
    int64_t bytes = 0;
    for (const Stmt& stmt :
         body.as<Block>() != nullptr ? body.as<Block>()->statements : std::vector{body}) {
      const Intrinsic* copy = lone_copy(stmt);
      if (copy == nullptr) {
        rest.push_back(stmt);
        continue;
      }
      const auto& [slot, element] = copies.emplace_back(*copy).as<Intrinsic>()->operands.front();
      bytes += size_of(element.tensor.type(), slot.extent().range().max);
    }
    Roles roles = split_each(rest, depth);
    const std::unordered_set<Tensor> filled = accesses_of(sequence(copies)).written;
    Rings rings;
    for (const Allocate& own : allocations) {
      if (filled.contains(own.tensor)) rings_.push_back(rings.add(own, depth));
    }
    if (!copies.empty()) {
      const std::string name = fmt::format("ring{}", count_++);
      const Var slot(name + "_slot", depth);
      const auto turn = [&](int64_t expected, const Stmt& part) {
        return Turn{name, slot, expected, rings.at(slot, part)};
      };
      // The engine may overwrite what threads have read only after a fence.
      const Stmt fence =
          is_read_by_threads(filled, roles.consumers) ? Fence{MemoryScope::Shared} : Stmt();
      roles = {sequence({turn(bytes, sequence(copies)), roles.producer}),
               turn(0, sequence({roles.consumers, fence}))};
    }
    std::erase_if(allocations, [&](const Allocate& own) { return filled.contains(own.tensor); });
    roles.consumers = with_allocations(allocations, roles.consumers);
    return roles;
  }

  std::vector<Allocate> rings_;
  int count_ = 0;
};

}  // namespace

Stmt add_producers(const Stmt& body) {
  return map_kernels(body, [](const Stmt& kernel) {
    return contains(kernel, is_bulk_copy) ? RoleSplitter().split_kernel(kernel) : kernel;
  });
}

}  // namespace hone
