#include "privatize.h"

#include <algorithm>
#include <optional>

#include "hone/ir/restate.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// A loop's part in an offset.
struct Digit {
  int64_t stride, count;
  auto operator<=>(const Digit&) const = default;
};

/// An offset as a sum over the thread loops, in their order, and over unrolled loops, by stride.
struct Ownership {
  std::vector<Digit> threads, registers;
  bool operator==(const Ownership&) const = default;

  /// Whether no two combinations of the digits reach the same element.
  [[nodiscard]] bool is_exclusive() const {
    std::vector<Digit> all = threads;
    all.insert(all.end(), registers.begin(), registers.end());
    std::ranges::sort(all);
    int64_t reach = 0;
    for (const auto& [stride, count] : all) {
      if (stride <= reach) return false;
      reach += stride * (count - 1);
    }
    return true;
  }
};

/// Finds the one way in which all accesses to a tensor divide it among threads.
class OwnerFinder {
 public:
  explicit OwnerFinder(const Allocate& scope) : tensor_(scope.tensor) { walk(scope.body); }

  [[nodiscard]] std::optional<Ownership> result() const {
    return agreed_ && first_ && first_->is_exclusive() ? first_ : std::nullopt;
  }

 private:
  void walk(const Stmt& stmt) {
    for_each_access(stmt, [&](const Load& element, bool) {
      if (element.tensor != tensor_ || !agreed_) return;
      const std::optional<Ownership> own = ownership_of(tensor_.offset(element.indices));
      if (!first_) first_ = own;
      agreed_ = own && own == first_;
    });
    const auto* loop = stmt.as<For>();
    if (loop != nullptr) loops_.push_back(loop);
    for_each_child(stmt, [&](const Stmt& child) { walk(child); });
    if (loop != nullptr) loops_.pop_back();
  }

  [[nodiscard]] std::optional<Ownership> ownership_of(const Expr& offset) const {
    Ownership own;
    Expr rest = offset;
    for (const For* loop : loops_) {
      const int64_t count = loop->var.extent().range().max;
      if (loop->kind == LoopKind::Serial || count == 1) continue;
      const std::optional<int64_t> stride = constant_stride(offset, loop->var);
      if (!stride) return std::nullopt;
      if (loop->kind == LoopKind::GpuThread) {
        own.threads.push_back({*stride, count});
      } else if (*stride != 0) {
        own.registers.push_back({*stride, count});
      }
      rest = rest - loop->var * *stride;
    }
    std::ranges::sort(own.registers);
    return simplify(rest) == 0 ? std::optional(own) : std::nullopt;
  }

  Tensor tensor_;
  std::vector<const For*> loops_;
  std::optional<Ownership> first_;
  bool agreed_ = true;
};

Stmt in_registers(const Allocate& scope, const Ownership& ownership) {
  const Tensor& whole = scope.tensor;
  int64_t size = 1;
  for (const Digit& digit : ownership.registers) size *= digit.count;
  const Tensor part(whole.name(), whole.type(), {size});
  const auto to_part = [&](const Load& element) -> Load {
    if (element.tensor != whole) return element;
    const Expr offset = whole.offset(element.indices);
    const std::vector<Var> loops = variables_in(offset);
    Expr slot = 0;
    int64_t step = 1;
    for (const Digit& digit : ownership.registers) {
      const auto stride = [&](const Var& loop) { return constant_stride(offset, loop); };
      slot = slot + *std::ranges::find(loops, std::optional(digit.stride), stride) * step;
      step *= digit.count;
    }
    return {part, {simplify(slot)}};
  };
  return Allocate{part, restate(scope.body, {.element = to_part})};
}

}  // namespace

Stmt privatize(const Stmt& body, std::vector<Tensor>& shared) {
  if (const auto* loop = body.as<For>(); loop != nullptr && loop->kind == LoopKind::GpuThread)
    return body;
  Stmt result = map_children(body, [&](const Stmt& child) { return privatize(child, shared); });
  if (const auto* scope = result.as<Allocate>()) {
    if (const auto ownership = OwnerFinder(*scope).result())
      return in_registers(*scope, *ownership);
    if (std::ranges::count(shared, scope->tensor) == 0) shared.push_back(scope->tensor);
  }
  return result;
}

}  // namespace hone
