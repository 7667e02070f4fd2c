#include "hone/ir/verifier.h"

#include <unordered_set>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

/// The kinds of loop around a statement.
struct Surroundings {
  bool in_parallel = false;
  bool directly_in_parallel = false;
  bool in_vectorized = false;
};

class Verifier {
 public:
  explicit Verifier(const LoopNest& nest) : variables_(nest.symbols.begin(), nest.symbols.end()) {
    // An unused buffer only holds a place, so its shape may have symbols that the nest lacks.
    const std::vector<bool> used = used_buffers(nest);
    for (size_t i = 0; i < used.size(); ++i) {
      if (used[i]) define(nest.buffers[i]);
    }
  }

  void check(const Stmt& stmt, Surroundings around) {
    for_each_expr(stmt, [&](const Expr& expr) { check(expr); });
    if (const auto* loop = stmt.as<For>()) {
      check(*loop, around);
      return;
    }
    around.directly_in_parallel = false;
    if (const auto* store = stmt.as<Store>()) {
      check(store->tensor, store->indices);
      ensure(store->value.type() == store->tensor.type(), "{} is stored in {}, which holds {}",
             store->value.type(), store->tensor.name(), store->tensor.type());
    } else if (const auto* hint = stmt.as<Prefetch>()) {
      check(hint->tensor, hint->indices);
    } else if (const auto* branch = stmt.as<If>()) {
      ensure(branch->condition.type() == DType::Bool, "{} is not a condition", branch->condition);
      check(branch->then, around);
      check(branch->otherwise, around);
    } else if (const auto* scope = stmt.as<Allocate>()) {
      ensure(!around.in_vectorized, "{} is allocated in a vectorized loop", scope->tensor.name());
      define(scope->tensor);
      check(scope->body, around);
      tensors_.erase(scope->tensor);
    } else {
      for_each_child(stmt, [&](const Stmt& child) { check(child, around); });
    }
  }

 private:
  void check(const For& loop, Surroundings around) {
    const std::string& name = loop.var.name();
    const bool parallel = loop.kind == LoopKind::Parallel;
    ensure(!around.in_vectorized, "loop {} is inside a vectorized loop", name);
    ensure(!parallel || around.in_parallel == around.directly_in_parallel,
           "parallel loop {} is inside another, but not directly", name);
    ensure(parallel || is_gpu_loop(loop.kind) || loop.kind == LoopKind::Serial ||
               loop.var.extent().range().has_max(),
           "{} loop {} has no constant bound", loop.kind, name);
    ensure(variables_.insert(loop.var).second, "variable {} is defined twice", name);
    check(loop.body, {around.in_parallel || parallel, parallel, loop.kind == LoopKind::Vectorized});
    variables_.erase(loop.var);
  }

  void check(const Expr& expr) const {
    visit(expr, [&](const Expr& node) {
      if (const auto* load = node.as<Load>()) check(load->tensor, load->indices);
      if (const auto var = Var::from(node)) {
        ensure(variables_.contains(*var), "variable {} is used but not defined", var->name());
      }
    });
  }

  void check(const Tensor& tensor, const Indices& indices) const {
    ensure(tensors_.contains(tensor), "tensor {} is used but not defined", tensor.name());
    ensure(indices.size() == tensor.rank(), "tensor {} has {} dimensions but {} indices",
           tensor.name(), tensor.rank(), indices.size());
  }

  void define(const Tensor& tensor) {
    for (const Expr& extent : tensor.shape()) {
      check(extent);
      for (const Var& var : variables_in(extent)) {
        ensure(var.is_symbol(), "the shape of {} depends on loop {}", tensor.name(), var.name());
      }
    }
    ensure(tensors_.insert(tensor).second, "tensor {} is defined twice", tensor.name());
  }

  std::unordered_set<Var> variables_;
  std::unordered_set<Tensor> tensors_;
};

}  // namespace

void verify(const LoopNest& nest) { Verifier(nest).check(nest.body, {}); }

}  // namespace hone
