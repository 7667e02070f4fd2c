#include "blocks.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {
namespace {

/// Far beyond any target, but small enough to count with.
constexpr int64_t longest_thread_loop = 1 << 16;

bool compares_addresses(const Stmt& stmt) {
  const auto* branch = stmt.as<If>();
  if (branch == nullptr) return false;
  bool found = false;
  visit(branch->condition, [&](const Expr& node) { found |= node.as<SameAddress>() != nullptr; });
  return found;
}

bool stays_on_host(const Stmt& stmt) {
  constexpr int64_t few_elements = 16;
  const auto* allocation = stmt.as<Allocate>();
  if (allocation == nullptr) return stmt.as<Block>() != nullptr || compares_addresses(stmt);
  return (allocation->scope == MemoryScope::Global &&
          allocation->tensor.span().range().max > few_elements) ||
         contains(allocation->body, [](const Stmt& inner) {
           return as_loop(inner, LoopKind::GpuBlock) != nullptr || inner.as<Invoke>() != nullptr ||
                  compares_addresses(inner);
         });
}

/// Gives whatever lies outside all thread loops to the block's first thread.
Stmt wrap_in_threads(const Stmt& stmt) {
  const auto is_threads = [](const Stmt& inner) {
    return as_loop(inner, LoopKind::GpuThread) != nullptr;
  };
  if (is_empty(stmt) || is_threads(stmt)) return stmt;
  if (contains(stmt, is_threads)) return map_children(stmt, wrap_in_threads);
  return For{Var("first", 1), LoopKind::GpuThread, stmt};
}

void require_fit_for_block(const Stmt& stmt, bool in_threads) {
  if (const auto* allocation = stmt.as<Allocate>()) {
    require(allocation->tensor.span().range().has_max(),
            "{} has no constant size, so it cannot lie within a block", allocation->tensor.name());
  }
  if (const auto* loop = stmt.as<For>()) {
    require(loop->kind != LoopKind::Parallel && loop->kind != LoopKind::GpuBlock,
            "{} loop {} cannot run within a GPU's block", loop->kind, loop->var.name());
    if (loop->kind == LoopKind::GpuThread) {
      require(!in_threads, "thread loop {} is inside another; fuse them", loop->var.name());
      const ThreadNest nest(*loop);
      for (const Var& var : nest.loops) {
        require(var.extent().range().max <= longest_thread_loop,
                "thread loop {} is too long; split it first", var.name());
      }
      return require_fit_for_block(nest.body, true);
    }
  }
  for_each_child(stmt, [&](const Stmt& child) { require_fit_for_block(child, in_threads); });
}

Stmt within_grid(const Stmt& stmt) {
  if (as_loop(stmt, LoopKind::GpuBlock) == nullptr) {
    require_fit_for_block(stmt, false);
    return wrap_in_threads(stmt);
  }
  const Var& block = stmt.as<For>()->var;
  require(std::ranges::all_of(variables_in(block.extent()), &Var::is_symbol),
          "the extent of block loop {} depends on another", block.name());
  return map_children(stmt, within_grid);
}

}  // namespace

Stmt wrap_in_blocks(const Stmt& body) {
  if (body.as<Invoke>() != nullptr) return body;
  if (stays_on_host(body)) return map_children(body, wrap_in_blocks);
  if (as_loop(body, LoopKind::GpuBlock) != nullptr) return within_grid(body);
  return For{Var("only", 1), LoopKind::GpuBlock, within_grid(body)};
}

}  // namespace hone
