#include "instructions.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "hone/ir/instruction.h"
#include "hone/ir/traverse.h"
#include "prices.h"

namespace hone {
namespace {

/// A set of the unrolled and vectorized loops, by position.
using LoopSet = uint64_t;

bool is_product(const Expr& expr) {
  return as_binary(expr, BinaryOp::Mul) != nullptr && is_float(expr.type());
}

/// The instructions for the top node of `expr`, in multiply-adds.
double operation_count(const Expr& expr) {
  constexpr double division = 8;
  constexpr double transcendental = 16;
  if (const auto* node = expr.as<Unary>()) {
    if (node->op == UnaryOp::Sqrt) return division;
    return is_transcendental(node->op) ? transcendental : 1;
  }
  if (const auto* node = expr.as<Binary>()) {
    if (node->op == BinaryOp::Div || node->op == BinaryOp::Mod) return division;
    if (node->op == BinaryOp::Pow) return 2 * transcendental;
    if (node->op == BinaryOp::Add && (is_product(node->a) || is_product(node->b))) return 0;
    return 1;
  }
  return expr.as<Select>() != nullptr || expr.as<Cast>() != nullptr ? 1 : 0;
}

bool is_linear(const Expr& index) {
  const auto* node = index.as<Binary>();
  return node != nullptr && node->op <= BinaryOp::Mul;
}

class InstructionCounter {
 public:
  InstructionCounter(std::span<const ActiveLoop> unrolled, const Bindings& bindings,
                     const Survey& survey, const Target& target)
      : loops_(unrolled), point_(bindings), spread_(bindings), survey_(survey), target_(target) {
    for (size_t i = 0; i < loops_.size(); ++i) {
      const auto& [loop, trips] = loops_[i];
      if (loop->kind == LoopKind::Vectorized) {
        vector_ = &loops_[i];
        vector_set_ = LoopSet{1} << i;
      } else {
        spread_.push(loop->var, {0, trips - 1});
      }
    }
  }

  Instructions count(const Store& store) && {
    const LoopSet all = (LoopSet{1} << loops_.size()) - 1;
    const LoopSet written = loops_in(store.indices);
    const DType type = store.tensor.type();
    walk(store.value);
    code_.results = access(store.tensor, store.indices, written, Event::Store);
    code_.updates = copies(all) / copies(written);
    if (store.reducer) {
      access(store.tensor, store.indices, written, Event::Load);
      if (*store.reducer != Reducer::Sum || !is_product(store.value)) operate(all, type, 1);
    }
    count_registers(store.tensor, store.reducer.has_value());
    return code_;
  }

  Instructions count(const Intrinsic& call) && {
    const Instruction& row = *call.instruction;
    const bool reduces = row.formula().is_reduction();
    const double calls = copies((LoopSet{1} << loops_.size()) - 1);
    const Slice& result = call.operands.front();
    for (const Slice& operand : std::span(call.operands).subspan(1))
      loaded_.push_back(access(operand, Event::Load));
    code_.results = access(result, Event::Store);
    code_.updates = calls / copies(loops_in(result));
    if (reduces) access(result, Event::Load);
    code_.events.add(Event::VectorOperation,
                     calls * row.cycles / prior_prices()[Event::VectorOperation]);
    code_.element_operations = calls * static_cast<double>(point_.value(result.slot.extent()));
    code_.lanes_paid_for = calls * register_lanes(result.element.tensor.type());
    count_registers(result.element.tensor, reduces);
    return code_;
  }

 private:
  void count_registers(const Tensor& result, bool reduces) {
    if (reduces) {
      // One operand stays in registers while the other passes through.
      const double held = loaded_.size() > 1 ? std::ranges::min(loaded_) / code_.updates : 0;
      code_.registers = code_.results + std::ceil(held) + 1;
    }
    if (survey_.in_registers.contains(result)) {
      const double live = std::max(code_.registers, code_.results);
      code_.events.add(Event::Spill,
                       std::max(0.0, live - target_.vector_registers()) * code_.updates);
    }
  }

  /// Counts each node of `expr` once, and returns the loops on which it depends.
  LoopSet walk(const Expr& expr) {
    if (expr.as<Constant>() != nullptr) return 0;
    if (const auto* variable = expr.as<Variable>()) return loop_of(variable->id);
    if (const auto found = seen_.find(expr); found != seen_.end()) return found->second;
    LoopSet used = 0;
    if (const auto* choice = expr.as<Select>();
        choice != nullptr && is_decided(choice->condition)) {
      for (const Var& var : variables_in(choice->condition)) used |= loop_of(var.id());
      return seen_[expr] = used | walk(choice->if_true) | walk(choice->if_false);
    }
    for_each_child(expr, [&](const Expr& child) { used |= walk(child); });
    if (const auto* load = expr.as<Load>()) {
      loaded_.push_back(access(load->tensor, load->indices, used, Event::Load));
    } else if (expr.type() != DType::Index && expr.type() != DType::Bool) {
      operate(used, expr.type(), operation_count(expr));
    } else if (!is_linear(expr)) {
      code_.events.add(Event::IndexOperation, copies(used) * vectors(used, DType::I32));
    }
    return seen_[expr] = used;
  }

  /// Whether each unrolled copy knows the outcome.
  [[nodiscard]] bool is_decided(const Expr& condition) const {
    return loads_in(condition).empty() &&
           std::ranges::all_of(variables_in(condition), [&](const Var& var) {
             return (loop_of(var.id()) & ~vector_set_) != 0;
           });
  }

  LoopSet loops_in(const Indices& indices) {
    LoopSet used = 0;
    for (const Expr& index : indices) used |= walk(index);
    return used;
  }

  /// The slots lie side by side, so their indices take no arithmetic.
  [[nodiscard]] LoopSet loops_in(const Slice& operand) const {
    LoopSet used = 0;
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (depends_on(operand.element, loops_[i].loop->var)) used |= LoopSet{1} << i;
    }
    return used;
  }

  [[nodiscard]] LoopSet loop_of(uint64_t id) const {
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (loops_[i].loop->var.id() == id) return LoopSet{1} << i;
    }
    return 0;
  }

  /// How many times unrolling repeats what depends on the loops in `used`.
  [[nodiscard]] double copies(LoopSet used) const {
    double product = 1;
    for (size_t i = 0; i < loops_.size(); ++i) {
      if ((used & ~vector_set_ & (LoopSet{1} << i)) != 0) {
        product *= static_cast<double>(loops_[i].trips);
      }
    }
    return product;
  }

  [[nodiscard]] bool is_vector(LoopSet used) const { return (used & vector_set_) != 0; }
  [[nodiscard]] double lanes(LoopSet used) const {
    return is_vector(used) ? static_cast<double>(vector_->trips) : 1;
  }
  [[nodiscard]] double register_lanes(DType type) const {
    return static_cast<double>(target_.vector_bytes()) / static_cast<double>(size_of(type));
  }
  /// The registers that one copy fills. Lanes that are masked off cost as much as the others.
  [[nodiscard]] double vectors(LoopSet used, DType type) const {
    if (!is_vector(used)) return 1;
    const auto widest = static_cast<double>(vector_->loop->var.extent().range().max);
    return std::ceil(widest / register_lanes(type));
  }

  void operate(LoopSet used, DType type, double count) {
    const double instructions = count * copies(used) * vectors(used, type);
    code_.events.add(is_vector(used) ? Event::VectorOperation : Event::ScalarOperation,
                     instructions);
    code_.element_operations += count * copies(used) * lanes(used);
    code_.lanes_paid_for += instructions * register_lanes(type);
  }

  bool is_contiguous(const Tensor& tensor, const Indices& indices) {
    const int64_t first = point_.offset(tensor, indices);
    point_.push(vector_->loop->var, Interval::point(vector_->trips - 1));
    const int64_t last = point_.offset(tensor, indices);
    point_.pop();
    return last - first == vector_->trips - 1;
  }

  /// How many of the unrolled copies differ. Overlapping windows, such as x[i + k], share loads.
  [[nodiscard]] double distinct_places(const Tensor& tensor, const Indices& indices,
                                       LoopSet used) const {
    double places = 1;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      places *= static_cast<double>(spread_.reach(indices[axis], tensor.dim(axis)).distinct);
    }
    return std::min(places, copies(used));
  }

  /// An operand is one register. One that is no wider than a scalar is sent to every lane.
  double access(const Slice& operand, Event kind) {
    const auto& [tensor, indices] = operand.element;
    const double moved = distinct_places(tensor, indices, loops_in(operand));
    const bool is_scalar = size_of(tensor.type(), operand.slot.extent().range().max) <= 4;
    if (!survey_.in_registers.contains(tensor))
      code_.events.add(kind == Event::Load && is_scalar ? Event::Broadcast : kind, moved);
    return moved;
  }

  /// Counts a load or a store, and returns how many registers' worth it moves.
  double access(const Tensor& tensor, const Indices& indices, LoopSet used, Event kind) {
    const double places = distinct_places(tensor, indices, used);
    const double moved = places * vectors(used, tensor.type());
    if (survey_.in_registers.contains(tensor)) return moved;

    if (!is_vector(used)) {
      code_.events.add(kind == Event::Load && vector_ != nullptr ? Event::Broadcast : kind, moved);
    } else if (!is_contiguous(tensor, indices)) {
      code_.events.add(Event::GatheredLane, places * lanes(used));
    } else {
      code_.events.add(kind, moved);
      const bool whole = vector_->loop->var.extent().as_int() &&
                         std::fmod(lanes(used), register_lanes(tensor.type())) == 0;
      if (!whole) code_.events.add(Event::MaskedAccess, moved);
    }
    return moved;
  }

  std::span<const ActiveLoop> loops_;
  const ActiveLoop* vector_ = nullptr;
  LoopSet vector_set_ = 0;
  Bindings point_;   // one iteration
  Bindings spread_;  // all the unrolled copies of one lane
  const Survey& survey_;
  const Target& target_;
  std::unordered_map<Expr, LoopSet> seen_;
  std::vector<double> loaded_;
  Instructions code_;
};

}  // namespace

double Instructions::count() const {
  return operations() + events[Event::IndexOperation] + events[Event::Load] +
         events[Event::Broadcast] + events[Event::GatheredLane] + events[Event::Store] +
         2 * events[Event::Spill];
}

Instructions count_instructions(const Store& store, std::span<const ActiveLoop> unrolled,
                                const Bindings& bindings, const Survey& survey,
                                const Target& target) {
  return InstructionCounter(unrolled, bindings, survey, target).count(store);
}

Instructions count_instructions(const Intrinsic& call, std::span<const ActiveLoop> unrolled,
                                const Bindings& bindings, const Survey& survey,
                                const Target& target) {
  return InstructionCounter(unrolled, bindings, survey, target).count(call);
}

}  // namespace hone
