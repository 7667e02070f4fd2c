#pragma once
#include "hone/ir/stmt.h"

namespace hone {

/// Fills what the body of a pipelined loop allocates `depth - 1` iterations ahead of its use. Each
/// allocation becomes a ring, with a slot for each iteration that is under way.
///   for i < n depth 3: allocate a[8]; fill(a, i); commit; wait 0; use(a, i)
///   ->   allocate a[3, 8]; fill(a[0], 0); commit; fill(a[1], 1); commit
///        for i < n: wait 1; if i + 2 < n: fill(a[(i + 2) % 3], i + 2); commit; use(a[i % 3], i)
/// A loop that allocates nothing, or whose fill needs an earlier iteration's result, stays as it
/// is. If some of the allocations are shared, only what leads up to those runs ahead.
[[nodiscard]] Stmt expand_pipelines(const Stmt& body);

/// Allocations that have been given a slot for each iteration that is under way.
class Rings {
 public:
  /// Returns the ring that takes the place of `allocation`.
  Allocate add(Allocate allocation, int64_t depth);
  /// `stmt` on one slot of each, and with `values` for its variables.
  [[nodiscard]] Stmt at(const Expr& slot, const Stmt& stmt, Substitution values = {}) const;

 private:
  std::unordered_map<Tensor, Tensor> rings_;
};

}  // namespace hone
