#include <algorithm>

#include "barriers.h"
#include "hone/core/fail.h"
#include "hone/gpu/kernel.h"
#include "hone/ir/accesses.h"
#include "hone/ir/printer.h"
#include "privatize.h"

namespace hone {
namespace {

constexpr int64_t registers_per_thread = 255;
constexpr int64_t registers_per_block = 1 << 16;
/// Far beyond any target, but small enough to count with.
constexpr int64_t longest_thread_loop = 1 << 16;

bool is_loop(const Stmt& stmt, LoopKind kind) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == kind;
}

bool has_loop(const Stmt& outer, LoopKind kind) {
  return contains(outer, [&](const Stmt& stmt) { return is_loop(stmt, kind); });
}

/// Whether an allocation at the top belongs in the device's memory, rather than to one thread.
bool is_global(const Allocate& scope) {
  constexpr int64_t few_elements = 16;
  return scope.tensor.span().range().max > few_elements ||
         contains(scope.body, [](const Stmt& stmt) {
           return is_loop(stmt, LoopKind::GpuBlock) || stmt.as<Invoke>() != nullptr;
         });
}

/// Gives whatever lies outside all thread loops to the block's first thread.
Stmt within_threads(const Stmt& stmt) {
  if (is_empty(stmt) || is_loop(stmt, LoopKind::GpuThread)) return stmt;
  if (has_loop(stmt, LoopKind::GpuThread)) return map_children(stmt, within_threads);
  return For{Var("first", 1), LoopKind::GpuThread, stmt};
}

/// Checks the loops and allocations of a block, and returns how many threads it needs.
int64_t count_threads(const Stmt& stmt, bool in_threads) {
  if (const auto* scope = stmt.as<Allocate>()) {
    require(scope->tensor.span().range().has_max(),
            "{} has no constant size, so it cannot lie within a block", scope->tensor.name());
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
      return std::max(nest.count(), count_threads(nest.body, true));
    }
  }
  int64_t threads = 1;
  for_each_child(stmt, [&](const Stmt& child) {
    threads = std::max(threads, count_threads(child, in_threads));
  });
  return threads;
}

void check_limits(const GpuKernel& kernel, const Target& target) {
  require(kernel.threads <= target.gpu.threads_per_block,
          "a block has {} threads, but {} allows {}", kernel.threads, target.name,
          target.gpu.threads_per_block);
  require(kernel.shared_bytes() <= target.gpu.shared_bytes,
          "a block needs {} bytes of shared memory, but {} has {}", kernel.shared_bytes(),
          target.name, target.gpu.shared_bytes);
  const int64_t most = std::min(registers_per_thread, registers_per_block / kernel.threads);
  require(kernel.registers() <= most,
          "each of {} threads needs about {} registers, but may have {}", kernel.threads,
          kernel.registers(), most);
}

bool checks_indices(const Stmt& body) {
  bool found = false;
  visit(body, [&](const Stmt& stmt) {
    for_each_expr(stmt, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) {
        found = found || as_binary(node, BinaryOp::Checked) != nullptr;
      });
    });
  });
  return found;
}

class Splitter {
 public:
  Splitter(const LoopNest& nest, const std::string& name, const Target& target)
      : nest_(nest), name_(name), target_(target), in_scope_(nest.buffers) {}

  GpuProgram run() && {
    const Stmt host = on_host(nest_.body);
    return {{nest_.symbols, nest_.buffers, host, nest_.by_value}, std::move(kernels_)};
  }

 private:
  Stmt on_host(const Stmt& stmt) {
    const auto inside = [&](const Stmt& child) { return on_host(child); };
    if (stmt.as<Block>() != nullptr) return map_children(stmt, inside);
    if (const auto* call = stmt.as<Invoke>())
      return Invoke{call->routine, call->settings, call->addresses, call->numbers};
    const auto* scope = stmt.as<Allocate>();
    if (scope == nullptr || !is_global(*scope))
      return launch(kernels_.emplace_back(make_kernel(stmt)));
    in_scope_.push_back(scope->tensor);
    Stmt result = map_children(stmt, inside);
    in_scope_.pop_back();
    return result;
  }

  [[nodiscard]] GpuKernel make_kernel(Stmt body) const {
    GpuKernel kernel{.name = fmt::format("{}_{}", name_, kernels_.size()),
                     .symbols = nest_.symbols};
    while (is_loop(body, LoopKind::GpuBlock)) {
      const For loop = *body.as<For>();
      require(std::ranges::all_of(variables_in(loop.var.extent()), &Var::is_symbol),
              "the extent of block loop {} depends on another", loop.var.name());
      kernel.grid.push_back(loop.var);
      body = loop.body;
    }
    const Accesses touched = accesses_of(body);
    for (const Tensor& tensor : in_scope_) {
      const bool written = touched.written.contains(tensor);
      if (!written && !touched.read.contains(tensor)) continue;
      kernel.buffers.push_back({tensor, written, std::ranges::count(nest_.by_value, tensor) > 0});
    }
    body = within_threads(body);
    kernel.threads = count_threads(body, false);
    kernel.checks = checks_indices(body);
    kernel.body = privatize(body, kernel.shared);
    check_limits(kernel, target_);
    kernel.body = place_barriers(kernel);
    return kernel;
  }

  static Stmt launch(const GpuKernel& kernel) {
    Invoke call{.routine = kernel.name, .numbers = {kernel.blocks()}};
    for (const KernelBuffer& buffer : kernel.buffers) {
      call.addresses.push_back({buffer.tensor, Indices(buffer.tensor.rank())});
    }
    call.numbers.insert(call.numbers.end(), kernel.symbols.begin(), kernel.symbols.end());
    return call;
  }

  const LoopNest& nest_;
  const std::string& name_;
  const Target& target_;
  std::vector<Tensor> in_scope_;
  std::vector<GpuKernel> kernels_;
};

}  // namespace

GpuProgram split_for_gpu(const LoopNest& nest, const std::string& name, const Target& target) {
  return Splitter(nest, name, target).run();
}

}  // namespace hone
