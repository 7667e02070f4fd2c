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

/// Each slot is aligned as the tensor was.
Tensor ring_of(const Tensor& tensor, int64_t depth) {
  const int64_t aligned = widest_access_bytes / std::max<int64_t>(1, size_of(tensor.type()));
  Shape shape = tensor.shape();
  std::vector<Expr> strides = tensor.strides();
  shape.insert(shape.begin(), depth);
  strides.insert(strides.begin(), ceil_div(tensor.span(), aligned) * aligned);
  return tensor.alike(tensor.name(), shape, strides);
}

bool is_commit_or_wait(const Stmt& stmt) {
  return stmt.as<Commit>() != nullptr || stmt.as<Wait>() != nullptr;
}

Stmt expand(For loop) {
  const int64_t depth = std::exchange(loop.depth, 1);
  std::vector<Allocate> allocations;
  std::unordered_map<Tensor, Tensor> rings;
  Stmt body = loop.body;
  while (const auto* allocation = body.as<Allocate>()) {
    rings.emplace(allocation->tensor, ring_of(allocation->tensor, depth));
    body = allocations.emplace_back(*allocation).body;
  }
  const auto* block = body.as<Block>();
  if (rings.empty() || block == nullptr) return loop;

  const auto fills = [&](const Stmt& stmt) {
    return std::ranges::any_of(accesses_of(stmt).written,
                               [&](const Tensor& tensor) { return rings.contains(tensor); });
  };
  const std::vector<Stmt>& statements = block->statements;
  const auto boundary = std::find_if(statements.rbegin(), statements.rend(), fills).base();
  const Stmt fill = sequence({statements.begin(), boundary});
  std::vector<Stmt> uses(boundary, statements.end());
  if (Accesses{.read = accesses_of(fill).read}.must_follow(accesses_of(sequence(uses))))
    return loop;
  const bool is_asynchronous = !written_asynchronously(fill).empty();
  if (is_asynchronous) std::erase_if(uses, is_commit_or_wait);

  const auto at = [&](const Stmt& part, const Expr& iteration) {
    const auto in_ring = [&](Load element) {
      const auto ring = rings.find(element.tensor);
      if (ring == rings.end()) return element;
      element.indices.insert(element.indices.begin(), iteration % depth);
      return Load{ring->second, element.indices};
    };
    return restate(part, {{{loop.var, iteration}}, in_ring});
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
  loop.body = sequence({is_asynchronous ? Wait{depth - 2} : Stmt(),
                        fill_for(loop.var + (depth - 1)), at(sequence(uses), loop.var)});
  whole.emplace_back(loop);
  Stmt result = sequence(whole);
  for (size_t i = allocations.size(); i-- > 0;)
    result = Allocate{rings.at(allocations[i].tensor), result, allocations[i].scope};
  return result;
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

}  // namespace hone
