// A GPU's threads run one after another, and in lockstep only around an instruction that takes
// several of them. An asynchronous result lands as late as it may: at the wait for its group.
// A producer runs to its end first, and what it has copied lands in each of the consumers' turns.
#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "fold.h"
#include "hone/core/fail.h"
#include "hone/ir/instruction.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/printer.h"
#include "interpreter_state.h"

namespace hone {
namespace {

using Address = InterpreterState::Address;

struct Thread {
  int64_t number = 0;
  /// The values of its thread loops.
  std::vector<std::pair<Var, int64_t>> loops;
};

bool takes_several_threads(const Stmt& outer) {
  return contains(outer, [](const Stmt& stmt) {
    return stmt.as<Intrinsic>() != nullptr && stmt.as<Intrinsic>()->instruction->threads() > 1;
  });
}

/// Of the largest nest of thread loops within `stmt`.
int64_t count_threads(const Stmt& stmt) {
  int64_t threads = 1;
  for_each_child(stmt,
                 [&](const Stmt& child) { threads = std::max(threads, count_threads(child)); });
  const For* loop = as_loop(stmt, LoopKind::GpuThread);
  return loop == nullptr ? threads : threads * loop->var.extent().range().max;
}

class StatementRunner {
 public:
  explicit StatementRunner(InterpreterState& state) : state_(state) {}

  void run(const Stmt& stmt) {
    std::visit([&](const auto& node) { run(node); }, stmt.node().kind);
  }

 private:
  struct Write {
    Address address;
    Scalar value;
    std::optional<Reducer> reducer;
  };
  struct Ring {
    std::deque<std::vector<Write>> filled;
    int64_t fills = 0, uses = 0;
  };

  void run(const Block& block) {
    for (const Stmt& child : block.statements) run(child);
  }

  void run(const For& loop) {
    if (loop.kind != LoopKind::GpuThread) {
      const bool outside = state_.is_in_instruction;
      state_.is_in_instruction |= !loop.instructions.empty();
      repeat(loop.var, state_.index(loop.var.extent()), [&] { run(loop.body); });
      state_.is_in_instruction = outside;
      return;
    }
    std::vector<Thread> threads;
    const Stmt* body = list_threads(loop, {}, threads);
    if (body != nullptr) run_together(*body, threads);
  }

  void run(const If& branch) {
    run(state_.index(branch.condition) != 0 ? branch.then : branch.otherwise);
  }

  void run(const Allocate& allocation) {
    const bool is_private = allocation.scope == MemoryScope::Registers;
    within(allocation, is_private ? count_threads(allocation.body) : 1,
           [&] { run(allocation.body); });
  }

  void run(const Store& store) {
    const Address address = state_.locate(store.tensor, store.indices);
    if (store.tensor.fields().empty()) {
      const Scalar value = combined(store.reducer, address, state_.value(store.value));
      return state_.write(address, {&value, 1});
    }
    // Every field is computed before any is written.
    std::vector<Scalar> fields;
    fields.reserve(store.tensor.fields().size());
    for (size_t k = 0; k < store.tensor.fields().size(); ++k)
      fields.push_back(state_.value(field(store.value, k)));
    state_.write(address, fields);
  }

  void run(const Intrinsic& call) {
    if (call.box) return copy_box(call);
    const Thread alone{state_.thread};
    run_instruction(call, {&alone, 1});
  }

  void run(const Commit& commit) { groups_of(commit.queue).emplace_back(); }

  void run(const Wait& wait) {
    auto& groups = groups_of(wait.queue);
    for (; std::ssize(groups) > wait.pending + 1; groups.pop_front()) land(groups.front());
  }

  void run(const Roles& roles) {
    rings_.clear();
    run(roles.producer);
    run(roles.consumers);
    for (const auto& [name, ring] : rings_)
      ensure(ring.filled.empty(), "{} is filled more often than it is used", name);
  }

  void run(const Turn& turn) {
    Ring& ring = rings_[turn.ring];
    const bool fills = turn.bytes > 0;
    state_.push(turn.slot, (fills ? ring.fills : ring.uses)++ % state_.index(turn.slot.extent()));
    if (fills) {
      filling_ = &ring.filled.emplace_back();
      run(turn.body);
      int64_t bytes = 0;
      for (const Write& write : *std::exchange(filling_, nullptr))
        bytes += size_of(write.address.tensor.type());
      ensure(bytes == turn.bytes, "{} expects {} bytes, and gets {}", turn.ring, turn.bytes, bytes);
    } else {
      ensure(!ring.filled.empty(), "{} is used more often than it is filled", turn.ring);
      land(ring.filled.front());
      run(turn.body);
      for (const Write& write : ring.filled.front()) state_.invalidate(write.address);
      ring.filled.pop_front();
    }
    state_.pop();
  }

  void run(const Invoke& call) { run(call.definition); }
  static void run(const Prefetch& /*hint*/) {}
  static void run(const Barrier& /*barrier*/) {}
  static void run(const Fence& /*fence*/) {}

  std::deque<std::vector<Write>>& groups_of(Queue queue) {
    return groups_.at(static_cast<size_t>(queue));
  }

  void land(const std::vector<Write>& writes) {
    for (const auto& [address, term, reducer] : writes) {
      const Scalar value = combined(reducer, address, term);
      state_.write(address, {&value, 1});
    }
  }

  void copy_box(const Intrinsic& call) {
    const Box& box = call.box.value();
    const Slice& target = call.operands[0];
    const Tensor& source = call.operands[1].element.tensor;
    const int64_t columns = call.instruction->operands[0].row_length();
    const Indices coordinates = box.at(target.slot / columns, target.slot % columns);
    std::vector<Write> at_once;
    std::vector<Write>& writes = filling_ != nullptr ? *filling_ : at_once;
    repeat(target.slot, state_.index(target.slot.extent()), [&] {
      int64_t offset = 0;
      bool is_inside = true;
      for (size_t dim = 0; dim < coordinates.size(); ++dim) {
        const int64_t at = state_.index(coordinates[dim]);
        is_inside = is_inside && 0 <= at && at < state_.index(box.extents[dim]);
        offset += at * (dim == 0 ? 1 : state_.index(box.strides[dim - 1]));
      }
      writes.push_back(
          {state_.locate(target.element.tensor, target.element.indices),
           is_inside ? state_.read({source, offset}) : fit(int64_t{0}, source.type())});
    });
    land(at_once);
  }

  void repeat(const Var& counter, int64_t extent, const std::function<void()>& body) {
    for (int64_t i = 0; i < extent; ++i) {
      state_.push(counter, i);
      body();
      state_.pop();
    }
  }

  void within(const Allocate& allocation, int64_t threads, const std::function<void()>& body) {
    state_.open(allocation, threads);
    body();
    state_.close(allocation.tensor);
    for (std::vector<Write>& group : groups_of(Queue::Copies))
      std::erase_if(group,
                    [&](const Write& write) { return write.address.tensor == allocation.tensor; });
  }

  Scalar combined(std::optional<Reducer> reducer, const Address& address, Scalar term) {
    return reducer ? fold(combiner(*reducer), address.tensor.type(), state_.read(address), term)
                   : term;
  }

  /// Adds the threads that run `loop` and the thread loops directly inside it. Returns their body,
  /// unless there are none.
  const Stmt* list_threads(const For& loop, const Thread& outer, std::vector<Thread>& threads) {
    const For* inner = as_loop(loop.body, LoopKind::GpuThread);
    const Stmt* body = nullptr;
    const int64_t bound = loop.var.extent().range().has_max() ? loop.var.extent().range().max : 0;
    repeat(loop.var, state_.index(loop.var.extent()), [&] {
      Thread thread = outer;
      thread.number =
          outer.number * bound + thread.loops.emplace_back(loop.var, state_.index(loop.var)).second;
      if (inner == nullptr) threads.push_back(thread);
      const Stmt* found = inner == nullptr ? &loop.body : list_threads(*inner, thread, threads);
      if (found != nullptr) body = found;
    });
    return body;
  }

  void as(const Thread& thread, const std::function<void()>& action) {
    const int64_t outside = std::exchange(state_.thread, thread.number);
    for (const auto& [var, value] : thread.loops) state_.push(var, value);
    action();
    state_.pop(thread.loops.size());
    state_.thread = outside;
  }

  int64_t agreed(const Expr& expr, std::span<const Thread> threads) {
    std::optional<int64_t> value;
    for (const Thread& thread : threads) {
      as(thread, [&] {
        const int64_t own = state_.index(expr);
        ensure(value.value_or(own) == own, "threads that must keep together disagree on {}", expr);
        value = own;
      });
    }
    return value.value();
  }

  void run_together(const Stmt& stmt, std::span<const Thread> threads) {
    const auto inside = [&](const Stmt& child) { run_together(child, threads); };
    if (!takes_several_threads(stmt)) {
      for (const Thread& thread : threads) as(thread, [&] { run(stmt); });
    } else if (const auto* loop = stmt.as<For>()) {
      repeat(loop->var, agreed(loop->var.extent(), threads), [&] { inside(loop->body); });
    } else if (const auto* branch = stmt.as<If>()) {
      inside(agreed(branch->condition, threads) != 0 ? branch->then : branch->otherwise);
    } else if (const auto* allocation = stmt.as<Allocate>()) {
      within(*allocation, threads.back().number + 1, [&] { inside(allocation->body); });
    } else if (const auto* call = stmt.as<Intrinsic>()) {
      const auto lanes = static_cast<size_t>(call->instruction->threads());
      ensure(threads.size() % lanes == 0, "{} threads reach {}", threads.size(),
             call->instruction->name);
      for (size_t first = 0; first < threads.size(); first += lanes)
        run_instruction(*call, threads.subspan(first, lanes));
    } else {
      for_each_child(stmt, inside);
    }
  }

  /// Gathers each operand of the row's meaning from the lanes, and deals its result out to them.
  void run_instruction(const Intrinsic& call, std::span<const Thread> lanes) {
    const Instruction& row = *call.instruction;
    bool is_empty = false;
    as(lanes.front(), [&] {
      for (const Slice& slice : call.operands) is_empty |= state_.index(slice.slot.extent()) <= 0;
    });
    if (is_empty) return;

    std::vector<Array> operands;
    for (const Operand& operand : row.meaning.operands()) {
      Array& array = operands.emplace_back(allocate(operand.tensor));
      if (array.type != call.operands[operands.size()].element.tensor.type()) {
        unpack(call, operands.size(), array);
        continue;
      }
      for_each_slot(call, operands.size(), lanes, [&](int64_t element, const Address& address) {
        array.set(element, state_.read(address));
      });
    }
    const Array result = interpret(row.meaning, operands).front();
    const Stage& formula = row.formula();
    const auto reducer = formula.is_reduction() ? std::optional(formula.reducer) : std::nullopt;
    for_each_slot(call, 0, lanes, [&](int64_t element, const Address& address) {
      const Write write{address, result.get(element), reducer};
      if (!row.asynchronous) return land({write});
      if (!reducer) state_.invalidate(address);
      groups_of(row.queue()).back().push_back(write);
    });
  }

  /// Calls `function` with the place of each slot in the meaning's tensor, and with its address.
  void for_each_slot(const Intrinsic& call, size_t operand, std::span<const Thread> lanes,
                     const std::function<void(int64_t, const Address&)>& function) {
    const Slice& slice = call.operands[operand];
    const OperandLayout& layout = call.instruction->operands[operand];
    const std::vector<int64_t>& places =
        places_of(layout, call.instruction->elements()[operand].tensor);
    if (layout.swizzle > 0) lanes = lanes.first(1);
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      as(lanes[lane], [&] {
        repeat(slice.slot, state_.index(slice.slot.extent()), [&] {
          function(places.at(lane * layout.slot_count() + state_.index(slice.slot)),
                   state_.locate(slice.element.tensor, slice.element.indices));
        });
      });
    }
  }

  /// Fills a 4-bit operand of a CPU's instruction from the bytes that are given for it.
  void unpack(const Intrinsic& call, size_t operand, Array& nibbles) {
    const Slice& slice = call.operands[operand];
    const std::vector<int64_t>& places = places_of(call.instruction->operands[operand],
                                                   call.instruction->elements()[operand].tensor);
    repeat(slice.slot, state_.index(slice.slot.extent()), [&] {
      const int64_t byte = std::get<int64_t>(
          state_.read(state_.locate(slice.element.tensor, slice.element.indices)));
      const int64_t low = 2 * state_.index(slice.slot);
      nibbles.set(places.at(low), byte & 15);
      nibbles.set(places.at(low + 1), byte >> 4);
    });
  }

  /// By lane and then by slot.
  const std::vector<int64_t>& places_of(const OperandLayout& layout, const Tensor& formal) {
    std::vector<int64_t>& places = places_[&layout];
    const int64_t slots = layout.slot_count();
    const int64_t lanes = layout.swizzle > 0 ? 1 : layout.lane_count();
    for (auto n = std::ssize(places); n < lanes * slots; ++n)
      places.push_back(
          evaluate(formal.offset(layout.element(n / slots, n % slots, formal.rank()))));
    return places;
  }

  InterpreterState& state_;
  /// By queue, the asynchronous writes that have not landed. The last group has yet to be
  /// committed.
  std::vector<std::deque<std::vector<Write>>> groups_{2, std::deque<std::vector<Write>>(1)};
  std::map<std::string, Ring> rings_;
  std::vector<Write>* filling_ = nullptr;  // in a producer's turn
  std::unordered_map<const OperandLayout*, std::vector<int64_t>> places_;
};

}  // namespace

void run(const Stmt& stmt, InterpreterState& state) { StatementRunner(state).run(stmt); }

}  // namespace hone
