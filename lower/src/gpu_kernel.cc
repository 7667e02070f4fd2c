#include "hone/lower/gpu_kernel.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/ir/accesses.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The most words that a thread has allocated at once, but for `fragments`.
int64_t private_words(const Stmt& stmt, const std::unordered_set<Tensor>& fragments) {
  int64_t words = 0;
  for_each_child(
      stmt, [&](const Stmt& child) { words = std::max(words, private_words(child, fragments)); });
  const auto* allocation = stmt.as<Allocate>();
  if (allocation == nullptr || allocation->scope != MemoryScope::Registers ||
      fragments.contains(allocation->tensor)) {
    return words;
  }
  const Tensor& tensor = allocation->tensor;
  return words + tensor.span().range().max * ceil_div(size_of(tensor.type()), word_bytes);
}

bool is_library_call(const Stmt& stmt) {
  return stmt.as<Invoke>() != nullptr && stmt.as<Invoke>()->calls_library();
}

/// Notes what `stmt`, and all inside it, need of a block.
void survey(const Stmt& stmt, GpuKernel& kernel) {
  if (const For* threads = as_loop(stmt, LoopKind::GpuThread))
    kernel.threads = std::max(kernel.threads, ThreadNest(*threads).count());
  const auto* allocation = stmt.as<Allocate>();
  if (allocation != nullptr && allocation->scope == MemoryScope::Shared &&
      !kernel.is_shared(allocation->tensor)) {
    kernel.shared.push_back(allocation->tensor);
  }
  for_each_expr(stmt, [&](const Expr& expr) {
    visit(expr, [&](const Expr& node) {
      kernel.checks |= as_binary(node, BinaryOp::Checked) != nullptr;
    });
  });
  for_each_child(stmt, [&](const Stmt& child) { survey(child, kernel); });
}

class KernelFinder {
 public:
  explicit KernelFinder(const LoopNest& nest) : nest_(nest), in_scope_(nest.buffers) {
    walk(nest.body, "");
  }

  std::vector<GpuKernel> kernels;

 private:
  void walk(const Stmt& stmt, const std::string& name) {
    if (is_library_call(stmt)) return;
    if (as_loop(stmt, LoopKind::GpuBlock) != nullptr) return add(stmt, name);
    const auto* launch = stmt.as<Invoke>();
    const auto* allocation = stmt.as<Allocate>();
    if (allocation != nullptr) in_scope_.push_back(allocation->tensor);
    for_each_child(
        stmt, [&](const Stmt& child) { walk(child, launch != nullptr ? launch->routine : ""); });
    if (allocation != nullptr) in_scope_.pop_back();
  }

  void add(const Stmt& blocks, const std::string& name) {
    GpuKernel kernel{.name = name, .symbols = nest_.symbols, .body = blocks};
    while (const For* loop = as_loop(kernel.body, LoopKind::GpuBlock)) {
      kernel.grid.push_back(loop->var);
      kernel.body = Stmt(loop->body);
    }
    const Accesses touched = accesses_of(kernel.body);
    for (const Tensor& tensor : in_scope_) {
      const bool written = touched.written.contains(tensor);
      if (!written && !touched.read.contains(tensor)) continue;
      kernel.buffers.push_back({tensor, written, std::ranges::count(nest_.by_value, tensor) > 0});
    }
    survey(kernel.body, kernel);
    kernels.push_back(std::move(kernel));
  }

  const LoopNest& nest_;
  std::vector<Tensor> in_scope_;
};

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
  int64_t bytes = 0;
  for (const Tensor& tensor : shared) {
    bytes += round_up(tensor.span().range().max * size_of(tensor.type()), widest_access_bytes);
  }
  return bytes;
}

int64_t GpuKernel::registers() const {
  constexpr int64_t for_addresses = 24;
  std::unordered_set<Tensor> fragments;
  visit(body, [&](const Stmt& stmt) {
    const auto* call = stmt.as<Intrinsic>();
    for (size_t i = 1; call != nullptr && i < call->operands.size(); ++i)
      fragments.insert(call->operands[i].element.tensor);
  });
  // Operands on their way to the sums, in fragments or not, take about a quarter as many again.
  return for_addresses + private_words(body, fragments) * 5 / 4;
}

std::vector<GpuKernel> gpu_kernels(const LoopNest& nest) { return KernelFinder(nest).kernels; }

Stmt map_kernels(const Stmt& body, const std::function<Stmt(const Stmt&)>& function) {
  if (is_library_call(body)) return body;
  if (as_loop(body, LoopKind::GpuBlock) != nullptr) return function(body);
  return map_children(body, [&](const Stmt& child) { return map_kernels(child, function); });
}

ThreadNest::ThreadNest(const For& outermost) {
  for (const For* loop = &outermost; loop != nullptr && loop->kind == LoopKind::GpuThread;
       loop = loop->body.as<For>()) {
    loops.push_back(loop->var);
    body = loop->body;
  }
}

int64_t ThreadNest::count() const { return element_count(bounds_of(loops)).range().max; }

Expr ThreadNest::thread() const {
  Expr position = 0;
  for (const Var& loop : loops) position = position * loop.extent().range().max + loop;
  return simplify(position);
}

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
