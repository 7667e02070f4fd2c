#include "pipeline.h"

#include <algorithm>
#include <utility>

#include "hone/ir/accesses.h"
#include "hone/ir/restate.h"
#include "hone/ir/simplify.h"
#include "hone/target/gpu_facts.h"
#include "waits.h"

namespace hone {
namespace {

bool awaits_copies(const Stmt& stmt) {
  const auto* commit = stmt.as<Commit>();
  const auto* wait = stmt.as<Wait>();
  return (commit != nullptr && commit->queue == Queue::Copies) ||
         (wait != nullptr && wait->queue == Queue::Copies);
}

/// How many of `statements` it takes to fill the shared ones of `allocations`, or with none, all.
ptrdiff_t length_of_fill(const std::vector<Stmt>& statements, std::vector<Allocate> allocations) {
  const auto is_unshared = [](const Allocate& one) { return one.scope != MemoryScope::Shared; };
  if (!std::ranges::all_of(allocations, is_unshared)) std::erase_if(allocations, is_unshared);
  const auto fills = [&](const Stmt& stmt) {
    return std::ranges::any_of(accesses_of(stmt).written, [&](const Tensor& tensor) {
      return std::ranges::count(allocations, tensor, &Allocate::tensor) > 0;
    });
  };
  return statements.rend() - std::find_if(statements.rbegin(), statements.rend(), fills);
}

Stmt expand(For loop) {
  const int64_t depth = std::exchange(loop.depth, 1);
  std::vector<Allocate> allocations;
  Stmt body = loop.body;
  while (const auto* allocation = body.as<Allocate>())
    body = allocations.emplace_back(*allocation).body;
  const auto* block = body.as<Block>();
  if (allocations.empty() || block == nullptr) return loop;

  const std::vector<Stmt>& statements = block->statements;
  const auto boundary = statements.begin() + length_of_fill(statements, allocations);
  const Stmt fill = sequence({statements.begin(), boundary});
  std::vector<Stmt> uses(boundary, statements.end());
  const Accesses filling = accesses_of(fill);
  if (Accesses{.read = filling.read}.must_follow(accesses_of(sequence(uses)))) return loop;
  const bool is_asynchronous = !written_asynchronously(fill).empty();
  // A copy among the uses has a group of its own, which would upset the count of those pending.
  if (is_asynchronous && !written_asynchronously(sequence(uses)).empty()) return loop;
  if (is_asynchronous) std::erase_if(uses, awaits_copies);

  Rings rings;
  std::vector<Allocate> ahead;
  std::vector<Allocate> within;
  for (const Allocate& own : allocations) {
    const bool is_filled = filling.written.contains(own.tensor);
    (is_filled ? ahead : within).push_back(is_filled ? rings.add(own, depth) : own);
  }
  const auto at = [&](const Stmt& part, const Expr& iteration) {
    return rings.at(iteration % depth, part, {{loop.var, iteration}});
  };
  // A group is committed even when it is empty, so that the count of those pending stays the same.
  const auto fill_for = [&](const Expr& iteration) {
    const Expr exists = simplify(iteration < loop.var.extent());
    Stmt filled = exists.as_int() == 0 ? Stmt() : at(fill, iteration);
    if (!exists.as_int()) filled = If{exists, filled, {}};
    return is_asynchronous ? sequence({filled, Commit{}}) : filled;
  };
  std::vector<Stmt> whole;
  for (int64_t first = 0; first + 1 < depth; ++first) whole.push_back(fill_for(first));
  loop.body =
      sequence({is_asynchronous ? Wait{depth - 2} : Stmt(), fill_for(loop.var + (depth - 1)),
                at(with_allocations(within, sequence(uses)), loop.var)});
  whole.emplace_back(loop);
  return with_allocations(ahead, sequence(whole));
}

bool is_pipelined(const Stmt& stmt) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->depth > 1;
}

}  // namespace

Stmt expand_pipelines(const Stmt& body) {
  if (!contains(body, is_pipelined)) return body;
  const Stmt result = map_children(body, expand_pipelines);
  return is_pipelined(result) ? expand(*result.as<For>()) : result;
}

// Each slot is aligned as the tensor was.
Allocate Rings::add(Allocate allocation, int64_t depth) {
  const Tensor tensor = allocation.tensor;
  const int64_t aligned = widest_access_bytes / std::max<int64_t>(1, size_of(tensor.type()));
  Shape shape = tensor.shape();
  std::vector<Expr> strides = tensor.strides();
  shape.insert(shape.begin(), depth);
  strides.insert(strides.begin(), ceil_div(tensor.span(), aligned) * aligned);
  allocation.tensor =
      rings_.emplace(tensor, tensor.alike(tensor.name(), shape, strides)).first->second;
  return allocation;
}

Stmt Rings::at(const Expr& slot, const Stmt& stmt, Substitution values) const {
  const auto in_ring = [&](Load element) {
    const auto ring = rings_.find(element.tensor);
    if (ring == rings_.end()) return element;
    element.indices.insert(element.indices.begin(), slot);
    return Load{ring->second, element.indices};
  };
  return restate(stmt, {std::move(values), in_ring});
}

}  // namespace hone
