#include "hone/gpu/kernel.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The most words that a thread has allocated at once.
int64_t private_words(const Stmt& stmt, const GpuKernel& kernel) {
  int64_t words = 0;
  for_each_child(stmt,
                 [&](const Stmt& child) { words = std::max(words, private_words(child, kernel)); });
  const auto* scope = stmt.as<Allocate>();
  if (scope == nullptr || kernel.is_shared(scope->tensor)) return words;
  return words + scope->tensor.span().range().max * ceil_div(size_of(scope->tensor.type()), 4);
}

Shape bounds_of(const std::vector<Var>& loops) {
  Shape bounds;
  for (const Var& loop : loops) bounds.emplace_back(loop.extent().range().max);
  return bounds;
}

}  // namespace

Expr GpuKernel::blocks() const {
  Shape extents;
  for (const Var& loop : grid) extents.push_back(maximum(loop.extent(), 0));
  return element_count(extents);
}

bool GpuKernel::is_shared(const Tensor& tensor) const {
  return std::ranges::count(shared, tensor) > 0;
}

int64_t GpuKernel::shared_bytes() const {
  constexpr int64_t alignment = 16;
  int64_t bytes = 0;
  for (const Tensor& tensor : shared) {
    bytes += round_up(tensor.span().range().max * size_of(tensor.type()), alignment);
  }
  return bytes;
}

int64_t GpuKernel::registers() const {
  constexpr int64_t for_addresses = 24;
  // Operands on their way to the sums take about a quarter as many again.
  return for_addresses + private_words(body, *this) * 5 / 4;
}

ThreadNest::ThreadNest(const For& outermost) {
  for (const For* loop = &outermost; loop != nullptr && loop->kind == LoopKind::GpuThread;
       loop = loop->body.as<For>()) {
    loops.push_back(loop->var);
    body = loop->body;
  }
}

int64_t ThreadNest::count() const { return element_count(bounds_of(loops)).range().max; }

Substitution ThreadNest::at(const Expr& thread) const {
  return unflatten(thread, loops, bounds_of(loops));
}

Substitution unflatten(const Expr& position, const std::vector<Var>& loops, const Shape& extents) {
  Substitution values;
  Expr rest = position;
  for (size_t i = loops.size(); i-- > 0;) {
    const Expr extent = maximum(extents[i], 1);
    values.emplace(loops[i], simplify(i == 0 ? rest : rest % extent));
    rest = rest / extent;
  }
  return values;
}

}  // namespace hone
