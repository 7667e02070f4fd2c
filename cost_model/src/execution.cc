#include "execution.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "hone/ir/instruction.h"
#include "hone/ir/traverse.h"
#include "instructions.h"

namespace hone {
namespace {

// A core of the last ten years. The fitted prices make up for the differences among them.
constexpr double operations_per_cycle = 2;
constexpr double loads_per_cycle = 2;
constexpr double update_latency = 4;
constexpr double update_latency_through_memory = 9;
constexpr double decoded_instructions = 1500;

/// Where in the run a statement is.
struct Position {
  /// How often the busiest thread runs the straight-line code around it.
  double times = 1;
  /// The position, among the active loops, of the first that lies within that code.
  size_t first_unrolled = 0;
  double parallel_iterations = 0;
  double thread_share = 1;
};

/// Walks a nest as a run would, but visits only one typical iteration of each loop, and the last
/// if extents or branches depend on the loop.
class ExecutionCounter {
 public:
  ExecutionCounter(Bindings sizes, const Survey& survey, const Target& target)
      : bindings_(std::move(sizes)), survey_(survey), target_(target) {}

  Features count(const Stmt& body) && {
    walk(body, {});
    Tally<Trait>& traits = features_.traits;
    traits.set(Trait::LaneUse, traits[Trait::ElementOperations] / std::max(1.0, lanes_paid_for_));
    traits.set(Trait::HotShare, hottest_ / std::max(1.0, instructions_run_));
    return features_;
  }

 private:
  void walk(const Stmt& stmt, const Position& at) {
    std::visit([&](const auto& node) { walk(node, at); }, stmt.node().kind);
  }

  void walk(const Block& block, const Position& at) {
    for (const Stmt& stmt : block.statements) walk(stmt, at);
  }

  static void walk(const Barrier& /*barrier*/, const Position& /*at*/) {}
  static void walk(const Commit& /*commit*/, const Position& /*at*/) {}
  static void walk(const Wait& /*wait*/, const Position& /*at*/) {}
  static void walk(const Invoke& /*call*/, const Position& /*at*/) {}

  void walk(const If& branch, const Position& at) {
    features_.events.add(Event::Branch, at.times * copies(at));
    walk(bindings_.value(branch.condition) != 0 ? branch.then : branch.otherwise, at);
  }

  void walk(const Allocate& allocation, const Position& at) {
    const Tensor& tensor = allocation.tensor;
    if (!survey_.in_registers.contains(tensor)) {
      int64_t bytes = size_of(tensor.type());
      for (const Expr& extent : tensor.shape()) bytes *= bindings_.value(extent);
      raise(Trait::ScratchBytes, static_cast<double>(bytes));
    }
    allocation_depths_[tensor] = loops_.size();
    walk(allocation.body, at);
  }

  void walk(const Prefetch& prefetch, const Position& at) {
    features_.events.add(Event::Prefetch, at.times * copies(at));
    // In the very first iteration, reading is at the start.
    const int64_t ahead = Bindings().offset(prefetch.tensor, prefetch.indices);
    raise(Trait::PrefetchBytesAhead, static_cast<double>(ahead * size_of(prefetch.tensor.type())));
  }

  void walk(const For& loop, Position at) {
    const int64_t trips = bindings_.value(loop.var.extent());
    if (trips <= 0) return;
    if (!is_rolled(loop.kind)) {
      if (loop.kind == LoopKind::Unrolled && !loop.var.extent().as_int()) {
        features_.events.add(Event::Branch, at.times * copies(at) * static_cast<double>(trips));
      }
      iterate({&loop, trips}, 0, 1, at);
      return;
    }
    at.times *= copies(at);
    at.first_unrolled = loops_.size() + 1;
    features_.events.add(Event::LoopEntry, at.times);
    if (loop.kind == LoopKind::Parallel && at.parallel_iterations == 0) launch(loop, at);
    features_.events.add(Event::LoopIteration, at.times * static_cast<double>(trips));
    const bool last_differs = survey_.steering.contains(loop.var.id());
    iterate({&loop, trips}, (trips - 1) / 2, last_differs ? trips - 1 : trips, at);
    if (last_differs) iterate({&loop, trips}, trips - 1, 1, at);
  }

  /// Walks iteration `index`, which stands for `count` of them.
  void iterate(ActiveLoop active, int64_t index, int64_t count, Position at) {
    if (count == 0) return;
    at.times *= static_cast<double>(count);
    loops_.push_back(active);
    bindings_.push(active.loop->var, Interval::point(index));
    walk(active.loop->body, at);
    bindings_.pop();
    loops_.pop_back();
  }

  void launch(const For& outermost, Position& at) {
    if (target_.threads > 1) features_.events.add(Event::Launch, at.times);
    at.parallel_iterations = 1;
    for (const For* loop = &outermost; loop != nullptr && loop->kind == LoopKind::Parallel;
         loop = loop->body.as<For>()) {
      at.parallel_iterations *=
          std::max(1.0, static_cast<double>(bindings_.value(loop->var.extent())));
    }
    at.thread_share = std::ceil(at.parallel_iterations / target_.threads) / at.parallel_iterations;
    at.times *= at.thread_share;
  }

  void walk(const Store& store, const Position& at) {
    count_write(store, {store.tensor, store.indices}, store.reducer.has_value(), at);
  }

  void walk(const Intrinsic& call, const Position& at) {
    count_write(call, call.operands.front().element, call.instruction->formula().is_reduction(),
                at);
  }

  template <class Statement>
  void count_write(const Statement& statement, const Load& written, bool reduces,
                   const Position& at) {
    const Instructions code = count_instructions(
        statement, std::span(loops_).subspan(at.first_unrolled), bindings_, survey_, target_);
    for (size_t i = 0; i < code.events.values.size(); ++i) {
      features_.events.values[i] += static_cast<float>(at.times) * code.events.values[i];
    }
    const double revisits = count_revisits(written, at);
    add_stalls(written.tensor, code, reduces && revisits > 1, at.times);
    features_.events.add(Event::UncachedInstruction,
                         at.times * std::max(0.0, code.count() - decoded_instructions));

    const double everywhere = at.times / at.thread_share;
    features_.traits.add(Trait::ElementOperations, everywhere * code.element_operations);
    lanes_paid_for_ += everywhere * code.lanes_paid_for;
    if (sized_.insert(&statement).second) features_.traits.add(Trait::Instructions, code.count());
    instructions_run_ += at.times * code.count();
    if (at.times * code.count() > hottest_) {
      hottest_ = at.times * code.count();
      describe_hot(code, revisits, at);
    }
  }

  void add_stalls(const Tensor& written, const Instructions& code, bool is_chain, double times) {
    const Tally<Event>& events = code.events;
    const double arithmetic = code.operations() / operations_per_cycle;
    const double loads = events[Event::Load] + events[Event::Broadcast] + events[Event::Spill];
    const double stores = events[Event::Store] + events[Event::Spill];
    const double issue = std::max({arithmetic, loads / loads_per_cycle, stores});
    features_.events.add(Event::MemoryStall, times * (issue - arithmetic));
    if (!is_chain) return;
    const bool in_registers = survey_.in_registers.contains(written);
    const double chain = (code.updates - 1) * update_latency +
                         (in_registers ? update_latency : update_latency_through_memory);
    features_.events.add(Event::LatencyStall, times * std::max(0.0, chain - issue));
  }

  /// How many times in a row the rolled loops come back to the same `element`.
  [[nodiscard]] double count_revisits(const Load& element, const Position& at) const {
    double revisits = 1;
    const auto allocated = allocation_depths_.find(element.tensor);
    const size_t outermost = allocated == allocation_depths_.end() ? 0 : allocated->second;
    for (size_t i = at.first_unrolled; i-- > outermost;) {
      if (depends_on(element, loops_[i].loop->var)) break;
      revisits *= static_cast<double>(loops_[i].trips);
    }
    return revisits;
  }

  void describe_hot(const Instructions& code, double revisits, const Position& at) {
    const auto rolled_trips = [&](size_t outward) {
      return at.first_unrolled > outward ? loops_[at.first_unrolled - outward - 1].trips : 1;
    };
    Tally<Trait>& traits = features_.traits;
    traits.set(Trait::ParallelIterations, at.parallel_iterations);
    traits.set(Trait::Imbalance, at.thread_share * target_.threads);
    traits.set(Trait::HotAccumulators, code.results);
    traits.set(Trait::HotRegisterUse, code.registers / target_.vector_registers());
    traits.set(Trait::HotOperations, code.operations());
    traits.set(Trait::HotLoads, code.events[Event::Load]);
    traits.set(Trait::HotBroadcasts, code.events[Event::Broadcast]);
    traits.set(Trait::HotTrips, static_cast<double>(rolled_trips(0)));
    traits.set(Trait::HotOuterTrips, static_cast<double>(rolled_trips(1)));
    traits.set(Trait::HotChainLength, revisits * code.updates);
  }

  /// How many times unrolling repeats a statement within its straight-line code.
  [[nodiscard]] double copies(const Position& at) const {
    double product = 1;
    for (const auto& [loop, trips] : std::span(loops_).subspan(at.first_unrolled)) {
      if (loop->kind == LoopKind::Unrolled) product *= static_cast<double>(trips);
    }
    return product;
  }

  void raise(Trait trait, double value) {
    if (value > features_.traits[trait]) features_.traits.set(trait, value);
  }

  Bindings bindings_;
  const Survey& survey_;
  const Target& target_;
  std::vector<ActiveLoop> loops_;
  std::unordered_map<Tensor, size_t> allocation_depths_;
  std::unordered_set<const void*> sized_;
  Features features_;
  double lanes_paid_for_ = 0;
  double instructions_run_ = 0;
  double hottest_ = 0;
};

}  // namespace

Features count_execution(const Stmt& body, const Bindings& sizes, const Survey& survey,
                         const Target& target) {
  return ExecutionCounter(sizes, survey, target).count(body);
}

}  // namespace hone
