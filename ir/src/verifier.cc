#include "hone/ir/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/instruction.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The kinds of loop around a statement.
struct Surroundings {
  bool in_parallel = false;
  bool directly_in_parallel = false;
  bool in_vectorized = false;
  bool in_threads = false;
  bool in_roles = false;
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
    if (const auto* call = stmt.as<Intrinsic>()) return check(*call, around);
    for_each_expr(stmt, [&](const Expr& expr) { check(expr); });
    if (const auto* loop = stmt.as<For>()) {
      check(*loop, around);
      return;
    }
    around.directly_in_parallel = false;
    if (const auto* store = stmt.as<Store>()) {
      check(store->tensor, store->indices);
      ensure(store->value.type() == store->tensor.type() &&
                 fields_of(store->value) == store->tensor.fields(),
             "{} is stored in {}, which holds {}", store->value.type(), store->tensor.name(),
             store->tensor.type());
    } else if (const auto* hint = stmt.as<Prefetch>()) {
      check(hint->tensor, hint->indices);
    } else if (const auto* branch = stmt.as<If>()) {
      ensure(branch->condition.type() == DType::Bool, "{} is not a condition", branch->condition);
      check(branch->then, around);
      check(branch->otherwise, around);
    } else if (const auto* allocation = stmt.as<Allocate>()) {
      const Tensor& tensor = allocation->tensor;
      ensure(!around.in_vectorized, "{} is allocated in a vectorized loop", tensor.name());
      if (allocation->map) check(*allocation->map, *allocation);
      ensure(allocation->swizzle == 0 || allocation->scope == MemoryScope::Shared,
             "{} is swizzled, but not shared", tensor.name());
      define(tensor);
      check(allocation->body, around);
      tensors_.erase(tensor);
    } else if (const auto* wait = stmt.as<Wait>()) {
      ensure(wait->pending >= 0, "a wait cannot leave {} groups pending", wait->pending);
      ensure(!around.in_threads, "a wait is inside a thread loop");
    } else if (stmt.as<Commit>() != nullptr || stmt.as<Barrier>() != nullptr) {
      ensure(!around.in_threads, "a commit or a barrier is inside a thread loop");
    } else if (const auto* turn = stmt.as<Turn>()) {
      ensure(around.in_roles && !around.in_threads, "a turn of {} is not one of a role",
             turn->ring);
      ensure(variables_.insert(turn->slot).second, "variable {} is defined twice",
             turn->slot.name());
      check(turn->body, around);
      variables_.erase(turn->slot);
    } else {
      around.in_roles |= stmt.as<Roles>() != nullptr;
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
    ensure(loop.depth == 1 || (loop.depth > 1 && loop.kind == LoopKind::Serial),
           "{} loop {} cannot be a pipeline of depth {}", loop.kind, name, loop.depth);
    ensure(loop.instructions.empty() || loop.kind == LoopKind::Tensorized,
           "{} loop {} names an instruction", loop.kind, name);
    ensure(variables_.insert(loop.var).second, "variable {} is defined twice", name);
    check(loop.body, {around.in_parallel || parallel, parallel, loop.kind == LoopKind::Vectorized,
                      around.in_threads || loop.kind == LoopKind::GpuThread, around.in_roles});
    variables_.erase(loop.var);
  }

  void check(const Intrinsic& call, Surroundings around) {
    const Instruction& row = *call.instruction;
    ensure(!around.in_vectorized, "{} is inside a vectorized loop", row.name);
    ensure(row.threads() == 1 || around.in_threads, "{} is outside all thread loops", row.name);
    ensure(call.operands.size() == row.operands.size(), "{} takes {} operands, not {}", row.name,
           row.operands.size(), call.operands.size());
    ensure(call.box.has_value() == (row.source != Instruction::Source::Slice),
           "{} takes a box only if it runs on the copy engine", row.name);
    for (size_t i = 0; call.box && i < Box::lists.size(); ++i) {
      for (const Expr& number : (*call.box).*Box::lists.at(i)) check(number);
    }
    const std::vector<Load> wanted = row.elements();
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto& [slot, element] = call.operands[i];
      const bool is_packed =
          is_nibble(wanted[i].tensor.type()) && element.tensor.type() == DType::U8;
      const int64_t slots = row.operands[i].slot_count();
      ensure((is_packed || element.tensor.type() == wanted[i].tensor.type()) &&
                 slot.extent().range().max * (is_packed ? 2 : 1) <= slots,
             "{} takes up to {} of {}, but is given {} of {}", row.name, slots,
             wanted[i].tensor.type(), slot.extent(), element.tensor.type());
      check(slot.extent());
      ensure(variables_.insert(slot).second, "variable {} is defined twice", slot.name());
      check(element.tensor(element.indices));
      variables_.erase(slot);
    }
  }

  static void check(const IndexMap& map, const Allocate& allocation) {
    const std::string& name = allocation.tensor.name();
    ensure(extents_of(map.axes) == allocation.tensor.shape(),
           "the index map of {} is for another shape", name);
    for (const Var& var : variables_in(map.slot + map.owner.value_or(0))) {
      ensure(std::ranges::count(map.axes, var) > 0, "the index map of {} depends on {}", name, var);
    }
    ensure(!can_prove(map.slot < 0) && !can_prove(map.slot >= map.slots),
           "the index map of {} leads outside its {} slots", name, map.slots);
    ensure(!map.owner || allocation.scope != MemoryScope::Shared,
           "{} is shared, so no thread owns its elements", name);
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
