#include "hone/lower/gpu_kernel.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/ir/accesses.h"
#include "hone/ir/instruction.h"
#include "hone/ir/simplify.h"
#include "register_estimate.h"

namespace hone {
namespace {

bool is_library_call(const Stmt& stmt) {
  return stmt.as<Invoke>() != nullptr && stmt.as<Invoke>()->calls_library();
}

/// Notes what `stmt`, and all inside it, need of a block.
void survey(const Stmt& stmt, GpuKernel& kernel) {
  if (const For* threads = as_loop(stmt, LoopKind::GpuThread))
    kernel.threads = std::max(kernel.threads, ThreadNest(*threads).count());
  const auto* allocation = stmt.as<Allocate>();
  if (allocation != nullptr && allocation->scope == MemoryScope::Shared &&
      kernel.find_shared(allocation->tensor) == nullptr) {
    kernel.shared.push_back({allocation->tensor, allocation->swizzle});
  }
  if (const auto* turn = stmt.as<Turn>(); turn != nullptr && turn->bytes > 0)
    kernel.rings.push_back({turn->ring, turn->slot.extent().range().max});
  if (is_bulk_copy(stmt)) {
    const KernelMap map = KernelMap::of(*stmt.as<Intrinsic>());
    if (std::ranges::count(kernel.maps, map) == 0) kernel.maps.push_back(map);
  }
  for_each_expr(stmt, [&](const Expr& expr) {
    visit(expr, [&](const Expr& node) {
      kernel.checks |= as_binary(node, BinaryOp::Checked) != nullptr;
    });
  });
  for_each_child(stmt, [&](const Stmt& child) { survey(child, kernel); });
}

void lay_out_shared_memory(GpuKernel& kernel) {
  constexpr int64_t barrier_bytes = 8;
  const auto take = [&](int64_t bytes, int64_t alignment) {
    const int64_t offset = round_up(kernel.shared_bytes, alignment);
    kernel.shared_bytes = offset + round_up(bytes, widest_access_bytes);
    return offset;
  };
  // The largest alignments come first, and so leave no gaps.
  std::ranges::stable_sort(kernel.shared, std::greater(), &SharedTensor::swizzle);
  for (auto& [tensor, swizzle, offset] : kernel.shared) {
    offset = take(tensor.span().range().max * size_of(tensor.type()),
                  std::max(8 * swizzle, widest_access_bytes));
  }
  for (KernelRing& ring : kernel.rings)
    ring.offset = take(2 * ring.depth * barrier_bytes, barrier_bytes);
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
      kernel.is_early |= loop->is_early;
      kernel.body = Stmt(loop->body);
    }
    const Accesses touched = accesses_of(kernel.body);
    for (const Tensor& tensor : in_scope_) {
      const bool written = touched.written.contains(tensor);
      if (!written && !touched.read.contains(tensor)) continue;
      kernel.buffers.push_back({tensor, written, std::ranges::count(nest_.by_value, tensor) > 0});
    }
    survey(kernel.body, kernel);
    lay_out_shared_memory(kernel);
    kernel.registers = estimate_registers(kernel.body);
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

const SharedTensor* GpuKernel::find_shared(const Tensor& tensor) const {
  const auto found = std::ranges::find(shared, tensor, &SharedTensor::tensor);
  return found == shared.end() ? nullptr : &*found;
}

// With fewer registers, two blocks could share a multiprocessor.
bool GpuKernel::trades_registers() const {
  return !rings.empty() && threads == 2 * warpgroup_size && registers > 128;
}

int64_t GpuKernel::launched_threads() const {
  return threads + (trades_registers() ? warpgroup_size : rings.empty() ? 0 : warp_size);
}

// A multiprocessor deals its registers out to four warps at a time.
int64_t GpuKernel::most_registers() const {
  if (trades_registers()) return consumer_registers;
  return std::min(registers_per_thread,
                  registers_per_block / round_up(launched_threads(), warpgroup_size));
}

KernelMap KernelMap::of(const Intrinsic& bulk_copy) {
  const Box& box = bulk_copy.box.value();
  const int64_t elements = bulk_copy.operands[0].slot.extent().range().max;
  return {bulk_copy.operands[1].element.tensor,
          elements / bulk_copy.instruction->operands[0].row_length(), box.map_numbers(),
          box.has_pixels()};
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
