#include "registers.h"

#include <algorithm>
#include <map>

#include "hone/core/fail.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Looks for what keeps an allocation out of registers.
class RegisterCheck {
 public:
  explicit RegisterCheck(const Allocate& allocation) : tensor_(allocation.tensor) {
    // Dot products read their bytes from memory, four at a time.
    if (size_of(tensor_.type()) == 1) obstacle = "its elements are bytes";
    walk(allocation.body, std::nullopt, false);
    int64_t end = 0;
    for (const auto& [offset, lanes] : lanes_at_) {
      if (offset < end) obstacle = uneven;
      end = offset + lanes;
    }
  }

  std::optional<std::string_view> obstacle;

 private:
  static constexpr std::string_view uneven = "its loops do not all cut it into the same vectors";

  void walk(const Stmt& stmt, std::optional<Var> lane, bool in_task) {
    if (obstacle) return;
    if (const For* loop = as_loop(stmt, LoopKind::Vectorized)) lane = loop->var;
    if (const auto* call = stmt.as<Invoke>()) {
      if (std::ranges::count(call->addresses, tensor_, &Load::tensor) > 0)
        obstacle = "a library takes its address";
      return;
    }
    const auto* call = stmt.as<Intrinsic>();
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      if (element.tensor != tensor_) return;
      if (in_task) obstacle = "other threads use it";
      const Expr& index = element.indices[0];
      add(index, call != nullptr ? slot_in(index, *call) : lane);
    });
    in_task = in_task || as_loop(stmt, LoopKind::Parallel) != nullptr;
    for_each_child(stmt, [&](const Stmt& child) { walk(child, lane, in_task); });
  }

  static std::optional<Var> slot_in(const Expr& index, const Intrinsic& call) {
    for (const Slice& operand : call.operands) {
      if (uses(index, operand.slot)) return operand.slot;
    }
    return std::nullopt;
  }

  void add(const Expr& index, const std::optional<Var>& lane) {
    const bool is_vector = lane && uses(index, *lane);
    const auto offset = (is_vector ? simplify(index - *lane) : index).as_int();
    const int64_t lanes = is_vector ? lane->extent().range().max : 1;
    if (!offset) {
      obstacle = "a loop that is not unrolled moves through it, or its lanes are not side by side";
    } else if (lanes_at_.emplace(*offset, lanes).first->second != lanes) {
      obstacle = uneven;
    }
  }

  Tensor tensor_;
  std::map<int64_t, int64_t> lanes_at_;  // by offset
};

}  // namespace

Stmt promote_to_registers(const Stmt& body) {
  Stmt result = map_children(body, promote_to_registers);
  if (result.as<Allocate>() == nullptr) return result;
  Allocate allocation = *result.as<Allocate>();
  const std::string& name = allocation.tensor.name();
  require(allocation.scope != MemoryScope::Shared, "{} cannot be shared: the target is no GPU",
          name);
  const std::optional<std::string_view> obstacle = RegisterCheck(allocation).obstacle;
  require(!obstacle || allocation.scope != MemoryScope::Registers, "{} cannot lie in registers: {}",
          name, obstacle.value_or(""));
  if (!obstacle) allocation.scope = MemoryScope::Registers;
  return allocation;
}

}  // namespace hone
