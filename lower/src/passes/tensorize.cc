#include "tensorize.h"

#include <algorithm>
#include <utility>

#include "hone/core/fail.h"
#include "hone/ir/accesses.h"
#include "hone/ir/printer.h"
#include "hone/target/instructions.h"
#include "instruction_match.h"
#include "waits.h"

namespace hone {
namespace {

bool is_tensorized(const Stmt& stmt) { return as_loop(stmt, LoopKind::Tensorized) != nullptr; }

[[noreturn]] void refuse_formula(const Instruction& row, const Store& store) {
  std::string operands;
  for (const Operand& operand : row.meaning.operands())
    operands += (operands.empty() ? "" : ", ") + to_string(operand.tensor);
  fail<Refusal>("it takes {} and computes {}, but the loop has {}", operands,
                to_string(row.formula()), store.value);
}

class Tensorizer {
 public:
  Tensorizer(const Target& target, const Stmt& body) : target_(target) {
    if (contains(body, is_tensorized)) site_.written = accesses_of(body).written;
  }

  Stmt rewrite(const Stmt& stmt) {
    if (stmt.as<Invoke>() != nullptr || !contains(stmt, is_tensorized)) return stmt;
    if (const auto* allocation = stmt.as<Allocate>()) {
      // A CPU's instructions take their operands from wherever those lie.
      if (target_.is_gpu()) site_.allocations.insert_or_assign(allocation->tensor, *allocation);
    }
    const std::optional<ThreadNest> outside = site_.threads;
    if (diverges(stmt)) site_.threads.reset();
    const For* threads = as_loop(stmt, LoopKind::GpuThread);
    const bool enters_threads = threads != nullptr && !std::exchange(in_threads_, true);
    if (enters_threads) site_.threads.emplace(*threads);

    Stmt result = is_tensorized(stmt) ? replace(*stmt.as<For>()) : rewrite_children(stmt);
    site_.threads = outside;
    if (enters_threads) in_threads_ = false;
    return result;
  }

 private:
  Stmt rewrite_children(const Stmt& stmt) {
    return map_children(stmt, [&](const Stmt& child) { return rewrite(child); });
  }

  /// Whether the threads of a warp may disagree on a condition or an extent of `stmt`.
  [[nodiscard]] bool diverges(const Stmt& stmt) const {
    bool differs = false;
    if (!site_.threads) return differs;
    for_each_expr(stmt, [&](const Expr& expr) {
      const auto is_used = [&](const Var& thread) { return uses(expr, thread); };
      differs |= !loads_in(expr).empty() || std::ranges::any_of(site_.threads->loops, is_used);
    });
    return differs;
  }

  Stmt replace(const For& loop) {
    if (loop.instructions.empty()) {
      if (std::optional<Stmt> calls = by_any(loop)) return *calls;
      const LoopKind plain = is_tensorized_copy(loop) ? LoopKind::Vectorized : LoopKind::Unrolled;
      return rewrite_children(For{loop.var, plain, loop.body});
    }
    try {
      return by_name(loop, loop.instructions);
    } catch (const Refusal& refusal) {
      fail<Refusal>("loop {} is not {}: {}", loop.var.name(), loop.instructions[0], refusal.what());
    }
  }

  /// `names` are those of the instruction, and then of the loads of x0, x1, ...
  Stmt by_name(const For& loop, std::span<const std::string> names) {
    const Instruction& row = instruction_named(names[0]);
    require(row.needs.are_met_by(target_), "the target {} does not have it", target_.name);
    const Store& store = store_in(loop);
    const auto load = [&](size_t operand, const For& copy) -> Stmt {
      if (operand >= names.size() || names[operand].empty()) return copy;
      try {
        return by_name(copy, names.subspan(operand, 1));
      } catch (const Refusal& refusal) {
        fail<Refusal>("{} cannot load its operand x{}: {}", names[operand], operand - 1,
                      refusal.what());
      }
    };
    std::vector<std::string> reasons;
    for (const std::vector<Load>& loads : row.unify(store.value, store.reducer)) {
      try {
        return InstructionMatch(row, loop, loads).build(site_, load);
      } catch (const Refusal& refusal) {
        reasons.emplace_back(refusal.what());
      }
    }
    if (reasons.empty()) refuse_formula(row, store);
    if (reasons.size() == 1) throw Refusal(reasons[0]);
    fail<Refusal>("{}; and with its operands swapped, {}", reasons[0], reasons[1]);
  }

  std::optional<Stmt> by_any(const For& loop) {
    std::vector<InstructionMatch> matches;
    unless_refused([&] {
      const Store& store = store_in(loop);
      for (const Instruction* row : instructions_of(target_)) {
        // A warpgroup's have conditions that are checked only later.
        if (row->threads() > warp_size) continue;
        for (const std::vector<Load>& loads : row->unify(store.value, store.reducer))
          unless_refused([&] { matches.emplace_back(*row, loop, loads); });
      }
    });
    std::ranges::stable_sort(matches, {}, &InstructionMatch::cycles);
    const auto load = [&](size_t, const For& copy) { return by_any(copy).value_or(copy); };
    std::optional<Stmt> calls;
    for (const InstructionMatch& match : matches) {
      if (!calls) unless_refused([&] { calls = match.build(site_, load); });
    }
    return calls;
  }

  static void unless_refused(const std::function<void()>& attempt) {
    try {
      attempt();
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): another instruction may do
    }
  }

  const Target& target_;
  InstructionSite site_;
  bool in_threads_ = false;
};

}  // namespace

bool is_tensorized_copy(const For& loop) {
  return loop.kind == LoopKind::Tensorized && !contains(loop.body, [](const Stmt& stmt) {
           const auto* store = stmt.as<Store>();
           return store != nullptr ? store->reducer.has_value() : stmt.as<For>() != nullptr;
         });
}

LoopNest tensorize(const LoopNest& nest, const Target& target) {
  visit(nest.body, [&](const Stmt& stmt) {
    require(!is_bulk_copy(stmt) || stmt.as<Intrinsic>()->instruction->needs.are_met_by(target),
            "the target {} has no copy engine", target.name);
  });
  LoopNest result = nest;
  result.body = insert_waits(Tensorizer(target, nest.body).rewrite(nest.body));
  return result;
}

}  // namespace hone
